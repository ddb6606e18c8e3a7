import { Ede, Rcode, Type } from '../dns/codes.ts';
import { fitsOnWire, isWithin } from '../dns/name.ts';
import { type ExtendedError, emptyReply, type Reply } from '../dns/reply.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import type { Context, Visit } from './context.ts';
import { absent } from './entry.ts';
import { reaches, takeForwarded } from './forwarded.ts';
import { mergeHostnames } from './hostnames.ts';
import { lookup } from './lookup.ts';
import { addRecords } from './records.ts';
import { applySearchPath } from './search-path.ts';

export const MAX_CNAME_STEPS = 10;

/**
 * Answers a question, following CNAMEs through our zones and the upstreams. It rejects if the rowReader does.
 *
 * @example
 * const reply = await resolve(context, 'web.shop.svc.cluster.local', Type.A);
 */
export function resolve(context: Context, name: string, type: number): Promise<Reply> {
  return follow(context, name, type, true);
}

async function follow(context: Context, first: string, type: number, isQuestion: boolean): Promise<Reply> {
  const reply = emptyReply(Rcode.NOERROR);
  const seen: string[] = [];
  let cluster: Cluster | undefined;
  let forwarded: Reply | undefined;

  for (let name: string | undefined = first; name !== undefined; ) {
    if (seen.includes(name)) return broken(`the CNAMEs at ${name} form a loop`);
    if (seen.push(name) > MAX_CNAME_STEPS + 1) return broken(`more than ${MAX_CNAME_STEPS} CNAMEs follow each other`);
    if (!fitsOnWire(name)) return broken("a CNAME's target would be longer than a name may be");
    const isFirst = seen.length === 1;

    const visit = await lookup(context, name, cluster);
    context.visits.push(visit);
    if (isFirst && isQuestion && visit.entry.kind === 'outside') await applySearchPath(visit);
    keepLocalNamesIn(visit);
    if (visit.entry.kind === 'records' && visit.entry.hostnames?.length && isQuestion) {
      const family = type === Type.ANY ? Type.A : type;
      if (family === Type.A || family === Type.AAAA) {
        visit.entry = await mergeHostnames(visit, visit.entry, family, (host) => follow(context, host, family, false));
      }
    }

    const { entry } = visit;
    if (entry.kind === 'failure') return emptyReply(entry.rcode, entry.error);
    if (isFirst) reply[entry.kind === 'outside' ? 'authenticated' : 'authoritative'] = true;
    addErrors(reply, visit.errors);
    cluster = visit.cluster;

    if (entry.kind === 'outside') {
      if (!context.forward) return isFirst ? notOurs() : reply;
      context.volatile = true;
      if (!forwarded || !reaches(forwarded, name)) forwarded = await context.forward(name, type);
      if (forwarded.rcode === Rcode.SERVFAIL) return forwarded;
      addErrors(reply, forwarded.errors);
      name = takeForwarded(reply, forwarded, name, type);
      continue;
    }

    forwarded = undefined;
    reply.authenticated = false;
    if (entry.kind === 'alias' && fitsOnWire(entry.target)) {
      reply.answers.push({ name, type: Type.CNAME, ttl: entry.ttl, data: entry.target });
      if (type === Type.CNAME || type === Type.ANY) return reply;
    }
    if (entry.kind === 'absent') reply.rcode = Rcode.NXDOMAIN;
    if (entry.kind !== 'alias') addRecords(reply, visit, type);
    name = entry.kind === 'alias' ? entry.target : undefined;
  }
  return reply;
}

function keepLocalNamesIn(visit: Visit): void {
  if (visit.entry.kind !== 'outside' || !visit.context.forward || !isWithin(visit.name, 'local')) return;
  visit.zone = 'local';
  visit.entry =
    visit.name === 'local'
      ? { kind: 'empty', cause: 'it is the zone' }
      : absent('names under .local are never forwarded');
}

function addErrors(reply: Reply, errors: ExtendedError[]): void {
  for (const error of errors) {
    if (!reply.errors.some(({ text }) => text === error.text)) reply.errors.push(error);
  }
}

function broken(text: string): Reply {
  return emptyReply(Rcode.SERVFAIL, { code: Ede.OTHER, text });
}

function notOurs(): Reply {
  const text = 'the name is outside the zones of this resolver, and no upstream is configured';
  return emptyReply(Rcode.REFUSED, { code: Ede.NOT_AUTHORITATIVE, text });
}
