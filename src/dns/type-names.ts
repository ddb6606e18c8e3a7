/// <reference path="./dns-packet-types.d.ts" />
import packetTypes from 'dns-packet/types.js';
import { Type } from './codes.ts';

/** Types that are newer than dns-packet's table. */
const NEWER: Readonly<Record<string, number>> = {
  SMIMEA: 53,
  OPENPGPKEY: 61,
  CSYNC: 62,
  ZONEMD: 63,
  SVCB: Type.SVCB,
  HTTPS: Type.HTTPS,
  URI: 256,
};

export function typeName(type: number): string {
  const newer = Object.keys(NEWER).find((name) => NEWER[name] === type);
  return newer ?? packetTypes.toString(type).replace('UNKNOWN_', 'TYPE');
}

/** Reads `AAAA`, `28` or `TYPE28`. */
export function parseType(text: string): number | undefined {
  const name = text.toUpperCase();
  const digits = /^(?:TYPE)?(\d{1,5})$/.exec(name)?.[1];
  const type = digits ? Number(digits) : (NEWER[name] ?? packetTypes.toType(name));
  return type > 0 && type <= 0xffff ? type : undefined;
}
