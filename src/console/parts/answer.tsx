import type { VNode } from 'preact';
import type { Explanation } from '../../api/reports.ts';
import { Badge, type Tone } from './layout.tsx';

const RECORD_TYPES = ['A', 'AAAA', 'SRV', 'CNAME', 'PTR', 'TXT', 'MX', 'NS', 'SOA', 'HTTPS'];

/** The menu of types, with room for any other that an address names. */
export function typeOptions(chosen: string): string[] {
  return RECORD_TYPES.includes(chosen) ? RECORD_TYPES : [...RECORD_TYPES, chosen];
}

const TONES: Readonly<Record<Explanation['outcome'], Tone>> = {
  answered: 'good',
  'no-record': 'warn',
  'no-name': 'warn',
  failed: 'bad',
};

export function StatusBadge({ status, outcome }: Pick<Explanation, 'status' | 'outcome'>): VNode {
  return <Badge tone={TONES[outcome]}>{outcome === 'no-record' ? `${status}, no record` : status}</Badge>;
}
