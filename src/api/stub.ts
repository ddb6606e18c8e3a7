// What `kubedoh proxy` and the Worker say to each other beyond RFC 8484. Other clients can ignore all of it.

import { z } from 'zod';

/**
 * A request to a DNS route with this parameter has a resolver of its own for outside names. The Worker then refuses
 * those, and stops at a CNAME that leads to one. It still asks its upstreams for the addresses of load balancers.
 */
export const NO_FORWARDING = 'forward=false';

/** This response header lists, with commas, what a DNS message cannot say about an answer. */
export const HINTS_HEADER = 'kubedoh-hints';

const HINTS = [
  /** The answer was drawn by weight, so a cache that reused it would send all of its clients to one cluster. */
  'drawn',
  /** The last name was left to another resolver, but it exists, whatever that resolver says. */
  'exists',
  /** The last name is claimed, so another resolver's CNAME must not be shown there. */
  'claimed',
  /** The last name is claimed with an address, so another resolver's addresses for it are never right. */
  'addressed',
] as const;
export type Hint = (typeof HINTS)[number];

export function hintsIn(header: string | undefined): Hint[] {
  const given = header?.split(',').map((word) => word.trim()) ?? [];
  return HINTS.filter((hint) => given.includes(hint));
}

/** With the hint `drawn`, this response header has a number that changes when the clusters or their weights do. */
export const DRAWN_FROM_HEADER = 'kubedoh-drawn-from';

/** This response header holds `Tasks` as JSON. */
export const TASKS_HEADER = 'kubedoh-tasks';

const contest = z.object({
  name: z.string(),
  /** If the real zone answers for this wildcard as it does for the name, the name has no record of its own there. */
  wildcard: z.string().optional(),
  /** These are the claims' addresses and hostnames. */
  values: z.array(z.string()),
});

/** A name that claims would answer, unless the real zone points it somewhere else. */
export type Contest = z.output<typeof contest>;

const tasks = z.object({
  /** Wildcards have answered for these names, in this order, and the real zone has not been asked about them. */
  contests: z.array(contest).default([]),
  /** This name has other records, so its CNAME must be replaced by the addresses that it leads to. */
  flatten: z.string().optional(),
});

/** What the Worker could not do to an answer, because it needs the caller's own resolver. */
export type Tasks = z.output<typeof tasks>;

export function tasksIn(header: string | undefined): Tasks | undefined {
  return header === undefined ? undefined : tasks.parse(JSON.parse(header));
}
