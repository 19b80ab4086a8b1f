// The frames of the subprotocol molt.1, which the manual specifies.

export const subprotocol = 'molt.1';
export const Kind = {
  hello: 1,
  welcome: 2,
  binary: 3,
  text: 4,
  ack: 5,
  ping: 6
} as const;

const tokenSize = 32;

export interface Welcome {
  token: Uint8Array;
  received: number;
  maxFrame: number;
}

function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export function frameOf(kind: number, body: Uint8Array = new Uint8Array()): Uint8Array {
  const frame = new Uint8Array(1 + body.length);
  frame[0] = kind;
  frame.set(body, 1);
  return frame;
}

export function resumingHello(token: Uint8Array, attempt: number, received: number): Uint8Array {
  const body = new Uint8Array(tokenSize + 12);
  body.set(token);
  viewOf(body).setUint32(tokenSize, attempt);
  viewOf(body).setBigUint64(tokenSize + 4, BigInt(received));
  return frameOf(Kind.hello, body);
}

export function ack(received: number): Uint8Array {
  const body = new Uint8Array(8);
  viewOf(body).setBigUint64(0, BigInt(received));
  return frameOf(Kind.ack, body);
}

/** These two give nothing for a body of the wrong size. */
export function readCount(body: Uint8Array): number|undefined {
  return body.length === 8 ? Number(viewOf(body).getBigUint64(0)) : undefined;
}

export function readWelcome(body: Uint8Array): Welcome|undefined {
  if (body.length !== tokenSize + 12) return undefined;
  return {
    token: body.slice(0, tokenSize),
    received: Number(viewOf(body).getBigUint64(tokenSize)),
    maxFrame: viewOf(body).getUint32(tokenSize + 8),
  };
}
