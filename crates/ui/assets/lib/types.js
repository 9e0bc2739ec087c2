// The parts of the API's replies that the pages read.

/**
 * @typedef {"critical" | "warning" | "passing" | "unknown"} Status
 * @typedef {Record<string, string> | null} Meta
 *
 * @typedef {object} Check
 * @property {string} Node
 * @property {string} CheckID
 * @property {string} Name
 * @property {string} Status
 * @property {string} Notes
 * @property {string} Output
 * @property {string} Type
 * @property {string} ServiceID
 * @property {string} ServiceName
 *
 * @typedef {object} CatalogNode
 * @property {string} ID
 * @property {string} Node
 * @property {string} Address
 * @property {Meta} Meta
 * @property {Meta} TaggedAddresses
 *
 * @typedef {object} Upstream
 * @property {string} DestinationName
 * @property {string} [DestinationType]
 * @property {string} [LocalBindAddress]
 * @property {number} [LocalBindPort]
 * @property {string} [LocalBindSocketPath]
 *
 * @typedef {object} Service
 * @property {string} ID
 * @property {string} Service
 * @property {string} [Kind]
 * @property {string[] | null} Tags
 * @property {Meta} Meta
 * @property {string} Address
 * @property {number} [Port]
 * @property {string} [SocketPath]
 * @property {{Passing: number, Warning: number}} [Weights]
 * @property {{
 *   DestinationServiceName?: string, DestinationServiceID?: string, Mode?: string,
 *   Upstreams?: Upstream[]
 * }} [Proxy]
 *
 * @typedef {{Node: CatalogNode, Service: Service, Checks: Check[]}} Instance
 *
 * @typedef {object} Summary
 * @property {string} Name
 * @property {string} [Kind]
 * @property {string[]} Tags
 * @property {number} InstanceCount
 * @property {number} InstancesPassing
 * @property {number} InstancesWarning
 * @property {number} InstancesCritical
 * @property {string[]} ExternalSources
 * @property {string[]} ProxyFor
 * @property {string[]} Upstreams
 * @property {boolean} TransparentProxy
 * @property {boolean} ConnectNative
 *
 * @typedef {object} Entry
 * @property {string} Key
 * @property {string | null} Value Base64.
 * @property {string} Flags Decimal, because 64 bits do not fit a number.
 * @property {string} [Session]
 * @property {number} ModifyIndex
 *
 * @typedef {{Name: string} & Record<string, string | boolean | undefined>} HeaderMatch
 *
 * @typedef {object} HttpMatch
 * @property {string} [PathExact]
 * @property {string} [PathPrefix]
 * @property {string} [PathRegex]
 * @property {string[]} [Methods]
 * @property {HeaderMatch[]} [Header]
 *
 * @typedef {{Action: string, HTTP: HttpMatch}} Permission
 * @typedef {{Action?: string, Permissions?: Permission[], Description?: string}} Decision
 * @typedef {Decision & {SourceName: string, DestinationName: string, Precedence: number}} Intention
 *
 * @typedef {object} Finding
 * @property {string} Rule
 * @property {string} Symptom
 * @property {string} Cause
 * @property {string[]} Evidence
 * @property {string} Fix
 *
 * @typedef {object} Report
 * @property {Finding[]} Findings
 * @property {string[]} Passed
 * @property {{What: string, Why: string}[]} Unchecked
 *
 * @typedef {object} Server
 * @property {string} ID
 * @property {string} Name
 * @property {string} Address
 * @property {string} Version
 * @property {boolean} Leader
 * @property {boolean} Voter
 * @property {boolean} Healthy
 * @property {string} LastContact
 * @property {number} LastIndex
 * @property {number} LastTerm
 * @property {string} StableSince
 *
 * @typedef {{Healthy: boolean, FailureTolerance: number, Servers: Server[]}} Autopilot
 * @typedef {{ID: string, Node: string, Address: string, Leader: boolean, Voter: boolean}} Peer
 * @typedef {{Name: string, Addr: string, Port: number, Status: number, Tags: Meta}} Member
 */

export {};
