import { Rcode, Type } from '../dns/codes.ts';
import { isWithin } from '../dns/name.ts';
import { targetOf } from '../dns/parse-response.ts';
import type { Reply, ResourceRecord } from '../dns/reply.ts';

function isAboutDname({ type, data }: ResourceRecord): boolean {
  const covers = data instanceof Uint8Array && data[0] === 0 && data[1] === Type.DNAME;
  return type === Type.DNAME || (type === Type.RRSIG && covers);
}

/**
 * Copies what an upstream says of one name into `reply`, and gives the CNAME's target if the chain goes on.
 * The chain is taken a name at a time, so that an upstream's word on a name of ours is never passed on.
 */
export function takeForwarded(reply: Reply, forwarded: Reply, name: string, type: number): string | undefined {
  const records = forwarded.answers.filter(
    (record) => record.name === name || (isAboutDname(record) && isWithin(name, record.name)),
  );
  reply.answers.push(...records.filter((record) => !reply.answers.includes(record)));
  reply.authenticated &&= forwarded.authenticated;
  const alias = records.find((record) => record.type === Type.CNAME);
  if (alias && type !== Type.CNAME && type !== Type.ANY) return targetOf(alias);
  reply.rcode = forwarded.rcode;
  reply.authority = forwarded.authority;
  return undefined;
}

/** Whether an upstream's reply went on to `name`, rather than stopping at a bare CNAME to it. */
export function reaches(forwarded: Reply, name: string): boolean {
  const isNegative = forwarded.rcode === Rcode.NXDOMAIN || forwarded.authority.some(({ type }) => type === Type.SOA);
  return isNegative || forwarded.answers.some((record) => record.name === name);
}
