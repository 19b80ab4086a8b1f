// MessagePack, with integers as molt means them: a number wherever that is exact, and otherwise a bigint.
import {Decoder, Encoder, ExtData} from '@msgpack/msgpack';

import {MoltError} from './error.js';

// The library refuses this key, which a map by players' names may well have. So it gets past under another, which no
// UTF-8 can spell.
const awkwardKey = '__proto__';
const standIn = '\ud800';
const keyDecoder = {
  canBeCached: (length: number) => length === awkwardKey.length,
  decode(bytes: Uint8Array, offset: number, length: number): string {
    const key = new TextDecoder().decode(bytes.subarray(offset, offset + length));
    return key === awkwardKey ? standIn : key;
  },
};

const maxDepth = 256;
const encoder = new Encoder({useBigInt64: true, ignoreUndefined: true, maxDepth});
const decoder = new Decoder({useBigInt64: true, keyDecoder});

/** A copy, with `change` applied to all that is no array and no object of fields. */
function mapLeaves(value: unknown, change: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map(item => mapLeaves(item, change));
  if (Object.prototype.toString.call(value) !== '[object Object]' || value instanceof ExtData) return change(value);
  const members = Object.entries(value as object);
  return Object.fromEntries(
      members.map(([key, member]) => [key === standIn ? awkwardKey : key, mapLeaves(member, change)]));
}

/** With bigints allowed, the library would write a number past 32 bits as a float, and wrap a bigint past 64. */
function widen(leaf: unknown): unknown {
  if (typeof leaf === 'bigint' && BigInt.asIntN(64, leaf) !== leaf && BigInt.asUintN(64, leaf) !== leaf) {
    throw new MoltError('bad_message', `${leaf} does not fit in 64 bits`);
  }
  return typeof leaf === 'number' && Number.isSafeInteger(leaf) && Math.abs(leaf) >= 2 ** 31 ? BigInt(leaf) : leaf;
}

function narrow(leaf: unknown): unknown {
  return typeof leaf === 'bigint' && Number.isSafeInteger(Number(leaf)) ? Number(leaf) : leaf;
}

export function encode(value: unknown): Uint8Array {
  return encoder.encode(mapLeaves(value, widen));
}

export function decode(bytes: Uint8Array): unknown {
  return mapLeaves(decoder.decode(bytes), narrow);
}
