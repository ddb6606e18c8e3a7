import { LOOK_UPS_PER_PAGE, type LookUp, type LookUpFinding, type LookUpPage, MAX_FOUND } from '../api/push.ts';
import { shortList } from '../base/lists.ts';
import { type Clock, sleep } from '../base/time.ts';
import { Rcode } from '../dns/codes.ts';
import { emptyReply, type Reply } from '../dns/reply.ts';
import { describeWait } from '../fleet/reasons.ts';
import { exchangePlain, type ServerAddress } from '../node/plain-dns.ts';
import type { Log } from '../node/terminal.ts';
import { type AskRealZone, type RealRecord, recordElsewhere } from '../resolver/real-zone.ts';
import type { UpstreamFailure } from '../resolver/upstreams/exchange.ts';
import type { Pusher } from './push.ts';

const LOOK_UPS_AT_ONCE = 16;
const ATTEMPT_MS = 2000;
const RETRY_MS = 1000;

/** A name that has failed for this long counts as not looked up. So do all, once the resolver has been silent for it. */
const GIVE_UP_MS = 30_000;

interface LookUpOptions {
  pusher: Pick<Pusher, 'lookUps' | 'reportFindings'>;
  /** Asks the real zone's resolver, and rejects with an `UpstreamFailure`. */
  ask: AskRealZone;
  clock: Clock;
  log: Log;
  stop: AbortSignal;
}

/** Asks some plain DNS servers in turn, until one of them answers. */
export function askInTurn(servers: ServerAddress[]): AskRealZone {
  return async (name, type) => {
    let failure: unknown;
    for (const server of servers) {
      try {
        return await exchangePlain(server, { name, type }, AbortSignal.timeout(ATTEMPT_MS));
      } catch (error) {
        failure = error;
      }
    }
    throw failure;
  };
}

/** Looks up the new hostnames that the Registry lists, and tells it which of them point somewhere else. */
export class LookUps {
  readonly #options: LookUpOptions;
  readonly #underWay = new Set<string>();
  readonly #unreported: LookUpFinding[] = [];
  #reporting: Promise<void> = Promise.resolve();
  #silentSince: number | undefined;

  constructor(options: LookUpOptions) {
    this.#options = options;
  }

  /** Settles once the names that are due now have been reported. It may be called again before that. */
  async catchUp(): Promise<void> {
    const { pusher } = this.#options;
    if (this.#underWay.size === 0) this.#silentSince = undefined;
    const listed: LookUp[] = [];
    let after: string | null = null;
    do {
      const page: LookUpPage = await pusher.lookUps(after);
      listed.push(...page.lookUps);
      after = page.next;
    } while (after);

    const fresh = listed.filter((lookUp) => !this.#underWay.has(idOf(lookUp)));
    for (const lookUp of fresh) this.#underWay.add(idOf(lookUp));
    try {
      await this.#settle(fresh);
    } finally {
      for (const lookUp of fresh) this.#underWay.delete(idOf(lookUp));
    }
  }

  /** Works in rounds, so that every name has had one attempt before any has a second. */
  async #settle(lookUps: LookUp[]): Promise<void> {
    const { clock, stop } = this.#options;
    const firstTriedAt = new Map<LookUp, number>();
    const errors: unknown[] = [];
    let left = lookUps;
    while (left.length > 0 && errors.length === 0 && !stop.aborted) {
      const round = left.values();
      left = [];
      const work = async (): Promise<void> => {
        for (const lookUp of round) {
          if (stop.aborted) return;
          if (!firstTriedAt.has(lookUp)) firstTriedAt.set(lookUp, clock.now());
          const finding = await this.#attempt(lookUp, this.#hasRunOut(firstTriedAt.get(lookUp)));
          if (finding) this.#report(finding).catch((error) => errors.push(error));
          else left.push(lookUp);
        }
      };
      await Promise.all(Array.from({ length: LOOK_UPS_AT_ONCE }, work));
      if (left.length > 0) await sleep(clock, RETRY_MS);
    }
    await this.#reporting;
    if (errors.length > 0) throw errors[0];
    stop.throwIfAborted();
  }

  #hasRunOut(since: number | undefined): boolean {
    return since !== undefined && this.#options.clock.now() - since >= GIVE_UP_MS;
  }

  /** Gives nothing if a failure has left the outcome in doubt, and there is time to try again. */
  async #attempt(lookUp: LookUp, isLast: boolean): Promise<LookUpFinding | undefined> {
    const { name, namespace, version } = lookUp;
    const subject = { name, namespace, version };
    if (this.#hasRunOut(this.#silentSince)) return { ...subject, outcome: 'unknown' };

    let mayYetWork = false;
    const ask: AskRealZone = (asked, type) =>
      this.#ask(asked, type).catch((error: UpstreamFailure) => {
        mayYetWork ||= error.rcode !== Rcode.REFUSED;
        // A name that is known to point somewhere is not let in because its load balancer could not be resolved.
        if (asked === name) throw error;
        return emptyReply(Rcode.NXDOMAIN);
      });
    const outcome = await recordElsewhere(ask, lookUp).then(outcomeOf, () => ({ outcome: 'unknown' as const }));
    return outcome.outcome !== 'clear' && mayYetWork && !isLast ? undefined : { ...subject, ...outcome };
  }

  async #ask(name: string, type: number): Promise<Reply> {
    const { ask, clock } = this.#options;
    const startedAt = clock.now();
    try {
      const reply = await ask(name, type);
      this.#silentSince = undefined;
      return reply;
    } catch (error) {
      const hasReplied = (error as UpstreamFailure).rcode !== undefined;
      this.#silentSince = hasReplied ? undefined : (this.#silentSince ?? startedAt);
      throw error;
    }
  }

  /** One request is in flight at a time, and takes along all that has been found meanwhile. */
  #report(finding: LookUpFinding): Promise<void> {
    this.#unreported.push(finding);
    const sent = this.#reporting.then(async () => {
      const findings = this.#unreported.splice(0, LOOK_UPS_PER_PAGE);
      if (findings.length === 0) return;
      await this.#options.pusher.reportFindings(findings);
      this.#warnOf(findings);
    });
    this.#reporting = sent.catch(() => {});
    return sent;
  }

  #warnOf(findings: LookUpFinding[]): void {
    const { log } = this.#options;
    for (const { name, namespace, outcome, found } of findings) {
      if (outcome === 'elsewhere') log.warn(`a claim of namespace ${namespace} ${describeWait(name, { found })}`);
    }
    const unknown = findings.filter(({ outcome }) => outcome === 'unknown').map(({ name }) => name);
    if (unknown.length === 0) return;
    log.warn(`the resolver refused or failed to look up ${shortList(unknown, 5)}, so the real zone was not checked`);
  }
}

function idOf({ name, namespace, version }: LookUp): string {
  return `${name} ${namespace} ${version}`;
}

function outcomeOf(record: RealRecord | undefined): Pick<LookUpFinding, 'outcome' | 'found'> {
  if (!record || record.isDangling) return { outcome: 'clear' };
  return { outcome: 'elsewhere', found: record.values.slice(0, MAX_FOUND) };
}
