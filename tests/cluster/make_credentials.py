#!/usr/bin/python3
"""Makes a new NATS operator, account and user in a folder: prints the server's config, and writes user.creds."""
import base64
import binascii
import json
import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(sys.argv[1])
PKCS8_ED25519 = bytes.fromhex("302e020100300506032b657004220420")


def nkey(prefix: list[int], key: bytes) -> str:
    body = bytes(prefix) + key
    return base64.b32encode(body + binascii.crc_hqx(body, 0).to_bytes(2, "little")).decode().rstrip("=")


def url_safe(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Key:
    def __init__(self, kind: str) -> None:
        secret = os.urandom(32)
        letter = ord(kind[0].upper()) - ord("A")
        self.kind = kind
        self.file = FOLDER / kind
        self.file.write_bytes(PKCS8_ED25519 + secret)
        public = subprocess.check_output(["openssl", "pkey", "-inform", "DER", "-in", self.file, "-pubout",
                                          "-outform", "DER"])
        self.public = nkey([letter << 3], public[-32:])
        self.seed = nkey([(ord("S") - ord("A")) << 3 | letter >> 2, (letter & 3) << 6], secret)

    def vouch_for(self, other: "Key", **claims: object) -> str:
        body = {"iss": self.public, "sub": other.public, "nats": {"type": other.kind, "version": 2, **claims}}
        text = ".".join(url_safe(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, body))
        (FOLDER / "claims").write_text(text)
        sign = ["openssl", "pkeyutl", "-sign", "-rawin", "-keyform", "DER", "-inkey", self.file]
        return text + "." + url_safe(subprocess.check_output([*sign, "-in", FOLDER / "claims"]))


operator, account, user = Key("operator"), Key("account"), Key("user")
unlimited = {"subs": -1, "data": -1, "payload": -1}
(FOLDER / "user.creds").write_text("".join(
    f"-----BEGIN {title}-----\n{text}\n------END {title}------\n\n"
    for title, text in (("NATS USER JWT", account.vouch_for(user, **unlimited)), ("USER NKEY SEED", user.seed))))
(FOLDER / "operator.jwt").write_text(operator.vouch_for(operator))
print(f"operator: '{FOLDER / 'operator.jwt'}'\nresolver: MEMORY")
print(f"resolver_preload {{ {account.public}: '{operator.vouch_for(account, limits={'conn': -1, **unlimited})}' }}")
