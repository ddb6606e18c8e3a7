import { z } from 'zod';
import { label } from '../../config/fields.ts';
import { canonicalAddress, groupsOf, isIPv6 } from '../../dns/address.ts';
import type { Family } from '../rows.ts';
import { labelOrEmpty, serviceKey } from '../rows.ts';

/** The row of a cluster IP has no `hostname`. The row of an endpoint has its hostname there, or ''. */
export type ReverseRow = [lastByte: number, service: string, hostname?: string];
export type PodRow = [lastByte: number, namespace: string];

const block = z.string().regex(/^(\d{1,3}\.\d{1,3}\.\d{1,3}|[0-9a-f]{30})$/, 'must be an address less its last byte');
const lastByte = z.int().min(0).max(255);

/** Maps a block of addresses to the services that have them, for PTR records. */
export const REVERSE: Family<ReverseRow> = {
  name: 'reverse',
  key: block,
  rows: z.array(z.tuple([lastByte, serviceKey, labelOrEmpty.optional()])),
};

/** Maps a block of addresses to the namespaces whose pods have them. */
export const PODS: Family<PodRow> = { name: 'pods', key: block, rows: z.array(z.tuple([lastByte, label])) };

/** Splits off an address's last byte. Neighbours share a key, which keeps the address families small. */
export function blockOf(address: string): [block: string, lastByte: number] {
  if (!isIPv6(address)) {
    const dot = address.lastIndexOf('.');
    return [address.slice(0, dot), Number(address.slice(dot + 1))];
  }
  const digits = groupsOf(address).reduce((text, group) => text + group.toString(16).padStart(4, '0'), '');
  return [digits.slice(0, 30), Number.parseInt(digits.slice(30), 16)];
}

/** Puts together what `blockOf` took apart. */
export function addressIn(block: string, lastByte: number): string {
  if (block.includes('.')) return `${block}.${lastByte}`;
  const digits = block + lastByte.toString(16).padStart(2, '0');
  const inFull = digits.replace(/.{4}(?!$)/g, '$&:');
  return canonicalAddress(inFull) ?? inFull;
}
