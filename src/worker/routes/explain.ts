import type { InputOf } from '../../api/operations.ts';
import type { AnswersByHome, Explanation, Times } from '../../api/reports.ts';
import { pageOf, unique } from '../../base/lists.ts';
import { systemClock, withTimeout } from '../../base/time.ts';
import { parseCoordinates } from '../../config/regions.ts';
import { Scope } from '../../fleet/scope.ts';
import { explainAnswer } from '../../replica/explain.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import { Caller } from '../../resolver/context.ts';
import { checkCaller } from '../access.ts';
import { explainedPlace, placeOfClient } from '../client-place.ts';
import { questionIn } from '../doh/messages.ts';
import { isolateOf } from '../isolate.ts';
import { type RequestContext, viewOf } from './caller.ts';

const TIMES_TIMEOUT_MS = 1000;
/** Each home costs a whole look-up, and a request has little CPU time. */
const HOMES_PER_PAGE = 10;

interface Wanted extends Omit<InputOf<'explain'>, 'cluster' | 'view'> {
  isPublic?: boolean;
  view: CatalogView;
  home: string | undefined;
  homeReason: string;
  times: Times;
}

async function explainFor(c: RequestContext, wanted: Wanted): Promise<Explanation> {
  const { name, type, namespace, from, view, home, homeReason, times } = wanted;
  const namedPlace = from === undefined ? undefined : parseCoordinates(from);
  const location = explainedPlace(view, home, namedPlace, placeOfClient(c.req.raw, c.env));
  const regionRanks = location?.place ? view.regionMap?.ranksFrom(location.place) : undefined;
  const scope = Scope.of(c.var.grant);
  const explained = await explainAnswer(isolateOf(c.env).replica, {
    view,
    caller: new Caller(wanted.isPublic ? { scope, outsider: { near: home } } : { scope, home, namespace, regionRanks }),
    homeReason,
    question: questionIn(new URLSearchParams({ name, type })),
    times,
    askedAt: Date.now(),
    background: c.executionCtx,
  });
  return { ...explained, location };
}

function answerRow({ home, status, outcome, summary, answers, steps }: Explanation): AnswersByHome['rows'][number] {
  const chosen = steps.flatMap(({ candidates }) => candidates).filter(({ taken }) => taken);
  return {
    home: home.cluster,
    status,
    outcome,
    summary,
    answers,
    chosen: unique(chosen.map(({ cluster }) => cluster)),
  };
}

export async function explain(
  c: RequestContext,
  { cluster, view: whose, ...query }: InputOf<'explain'>,
): Promise<Explanation> {
  // An explanation is wanted most in an outage, so it goes on without the ages.
  const times = await withTimeout(systemClock, TIMES_TIMEOUT_MS, c.var.callRegistry('times')).catch(() => ({}));
  const view = await viewOf(c);
  checkCaller({ home: cluster }, view);
  if (whose === 'public') {
    return explainFor(c, {
      ...query,
      view,
      home: cluster,
      homeReason: "a name server's clients have none",
      times,
      isPublic: true,
    });
  }
  const home = cluster ?? c.var.grant.cluster ?? undefined;
  const tokenReason = home ? 'the token is bound to it' : 'neither the request nor the token names one';
  const homeReason = cluster ? 'the request names it' : tokenReason;
  return explainFor(c, { ...query, view, home, homeReason, times });
}

export async function answersByHome(
  c: RequestContext,
  { page, ...query }: InputOf<'answersByHome'>,
): Promise<AnswersByHome> {
  const view = await viewOf(c);
  const homes = pageOf([undefined, ...[...view.clusters.keys()].sort()], page, HOMES_PER_PAGE);
  const explained = homes.rows.map((home) => explainFor(c, { ...query, view, home, homeReason: '', times: {} }));
  return { ...homes, rows: (await Promise.all(explained)).map(answerRow) };
}
