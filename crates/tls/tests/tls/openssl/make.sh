#!/bin/sh
# Remakes these throwaway test keys, in the forms that openssl, cfssl and Vault write.
set -eu
cd "$(dirname "$0")"
days=36500
sign() { # sign NAME ISSUER EXTENSIONS
    printf '%s\n' "$3" >ext.cnf
    openssl req -new -key "$1-key.pem" -subj "/O=Test/CN=$1" |
        openssl x509 -req -CA "$2.pem" -CAkey "$2-key.pem" -days $days -extfile ext.cnf -out "$1.pem"
    rm ext.cnf
}
openssl genrsa -traditional -out root-key.pem 2048
openssl req -x509 -key root-key.pem -subj /C=US/O=Test/CN=root/emailAddress=ca@example.com -days $days -out root.pem
openssl ecparam -genkey -name secp384r1 -out intermediate-key.pem
sign intermediate root 'basicConstraints=critical,CA:true,pathlen:0'
openssl genrsa -traditional -out rsa-key.pem 2048
sign rsa intermediate 'subjectAltName=DNS:server.dc1.consul'
cat intermediate.pem >>rsa.pem
openssl ecparam -genkey -name prime256v1 -out ec-key.pem
sign ec root 'subjectAltName=DNS:server.dc1.consul'
cp ec-key.pem server-only-key.pem
sign server-only root 'extendedKeyUsage=serverAuth'
rm server-only-key.pem
openssl pkey -in ec-key.pem -aes128 -passout pass:secret -out encrypted-pkcs8.pem
openssl ec -in ec-key.pem -aes128 -passout pass:secret -out encrypted-legacy.pem
