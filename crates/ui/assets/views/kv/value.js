// Between a value's bytes and the text in the editor, without changing one.

/** @typedef {"lf" | "crlf" | "base64"} Form */

/** @type {Record<Form, string>} */
export const FORMS = { lf: "Text", crlf: "Text, CRLF line ends", base64: "Base64" };

/**
 * A text area turns every line end into LF, so what would not come back the same is base64.
 * @param {string} base64
 * @returns {{text: string, form: Form}}
 */
export function decode(base64) {
  const bytes = toBytes(base64, "base64");
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes).replaceAll("\r\n", "\n");
  if (!/[^\P{Cc}\t\n]/u.test(text)) {
    for (const form of /** @type {const} */ (["lf", "crlf"])) {
      if (toBase64(toBytes(text, form)) === base64) return { text, form };
    }
  }
  return { text: base64, form: "base64" };
}

/** @param {string} text @param {Form} form */
export function toBytes(text, form) {
  if (form !== "base64") {
    return new TextEncoder().encode(form === "crlf" ? text.replaceAll("\n", "\r\n") : text);
  }
  try {
    return Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  } catch {
    throw new Error("The value is not valid base64.");
  }
}

/** @param {Uint8Array} bytes */
export function toBase64(bytes) {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/**
 * A remark on text that looks like JSON.
 * @param {string} text
 */
export function jsonRemark(text) {
  if (!/^\s*(\{|\[\s*[[{"\d])/.test(text)) return "";
  try {
    JSON.parse(text);
    return "valid JSON";
  } catch {
    return "not valid JSON";
  }
}
