import { isIPv6 } from '../dns/address.ts';
import { MAX_MESSAGE_BYTES } from '../dns/codes.ts';
import { addressOf, type Endpoint, type EndpointsRow } from '../snapshot/rows.ts';
import type { Context } from './context.ts';

// A reply has room for only so many records. A service with far more endpoints is answered from a random
// sample, so that a query costs as much as its reply and not as much as the service.

/** A reply has room for about 170 addresses. */
export const ENOUGH_ADDRESSES = 192;
/** An SRV record takes at least this much beside the name that its target lies below. */
const LEAST_SRV_BYTES = 22;
/** A smaller service is answered whole, because that answer can stay cached. */
const WHOLE_UP_TO_TIMES_ENOUGH = 4;

/** Gives a number of SRV targets below `parent` that no reply can hold, so that it is marked as truncated. */
export function enoughTargets(parent: string): number {
  return Math.ceil(MAX_MESSAGE_BYTES / (LEAST_SRV_BYTES + parent.length)) + 1;
}

/** Endpoints of one kind have the same ports and address family. Each kind is sampled apart, so none goes missing. */
interface Part {
  kind: string;
  endpoints: Endpoint[];
}

const partsOfRows = new WeakMap<EndpointsRow, Part[]>();

function partsOf(row: EndpointsRow): Part[] {
  let parts = partsOfRows.get(row);
  if (!parts) {
    const byFamily = Map.groupBy(row.endpoints, (endpoint) => isIPv6(addressOf(endpoint)));
    parts = [...byFamily].map(([isV6, endpoints]) => ({ kind: `${isV6} ${row.ports.join()}`, endpoints }));
    partsOfRows.set(row, parts);
  }
  return parts;
}

/** Takes every so-manyth endpoint from a random start, which gives each the same chance. */
interface Stride {
  step: number;
  next: number;
}

function take(endpoints: Endpoint[], stride: Stride): Endpoint[] {
  const taken: Endpoint[] = [];
  for (; stride.next < endpoints.length; stride.next += stride.step) {
    taken.push(endpoints[Math.floor(stride.next)] as Endpoint);
  }
  stride.next -= endpoints.length;
  return taken;
}

type Rows = readonly EndpointsRow[];

/** Thins out several clusters' rows alike, until about `enough` endpoints of each kind are left in all. */
export function sampleOfEach(context: Context, rowsOfEach: readonly Rows[], enough: number): readonly Rows[] {
  const allRows = rowsOfEach.flat();
  const wholeUpTo = enough * WHOLE_UP_TO_TIMES_ENOUGH;
  if (allRows.reduce((sum, { endpoints }) => sum + endpoints.length, 0) <= wholeUpTo) return rowsOfEach;

  const totals = new Map<string, number>();
  for (const row of allRows) {
    for (const { kind, endpoints } of partsOf(row)) totals.set(kind, (totals.get(kind) ?? 0) + endpoints.length);
  }
  const strides = new Map<string, Stride>();
  for (const [kind, total] of totals) {
    const step = Math.max(1, total / enough);
    if (step > 1) context.isSample = true;
    strides.set(kind, { step, next: context.random() * step });
  }

  const sampleOfRow = (row: EndpointsRow): EndpointsRow[] =>
    partsOf(row).flatMap(({ kind, endpoints }) => {
      const taken = take(endpoints, strides.get(kind) as Stride);
      return taken.length > 0 ? [{ ports: row.ports, endpoints: taken }] : [];
    });
  return rowsOfEach.map((rows) => rows.flatMap(sampleOfRow));
}

export function sampleOf(context: Context, rows: Rows, enough: number): Rows {
  return sampleOfEach(context, [rows], enough).flat();
}
