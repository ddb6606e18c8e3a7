// The replica that a proxy or a name server has. It answers from a copy on disk, which the feed keeps up to date.

import { DAY_MS } from '../../base/time.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import type { CallerFacts } from '../../resolver/context.ts';
import { Caller } from '../../resolver/context.ts';
import type { Background } from '../query-reads.ts';
import type { Admitted, Confirmation, Forward } from '../replica.ts';
import { Replica } from '../replica.ts';
import { Snapshots } from '../snapshots.ts';
import type { Whereabouts } from './copy.ts';
import type { SubscriptionSetting } from './subscription.ts';
import { Subscription } from './subscription.ts';

/** A copy goes on answering for this long after the Registry last vouched for it. */
export const MAX_COPY_AGE_MS = 7 * DAY_MS;

/** On Node, work goes on whether or not anything waits for it. */
const BACKGROUND: Background = { waitUntil() {} };

/** A name server denies names from its copy, as any secondary does. Resolvers that minimise names depend on that. */
const ALWAYS_CONFIRMED: Confirmation = { confirms: () => true, confirmed: async () => undefined };

export interface FollowingSetting extends SubscriptionSetting {
  /** This is all that is known of the replica's clients, apart from where they are. */
  clients: Pick<CallerFacts, 'hasOwnResolver' | 'observer' | 'outsider'>;
  forwardUnder(view: CatalogView): Forward | undefined;
}

export class FollowingReplica extends Replica {
  readonly subscription: Subscription;
  readonly #setting: FollowingSetting;
  #latestCaller:
    | { view: CatalogView; whereabouts: Whereabouts; generation: number | undefined; caller: Caller }
    | undefined;

  /** Opens the copy, which can answer at once. Nothing is sent until `subscription.run` is called. */
  constructor(setting: FollowingSetting) {
    const { clock, forwardUnder } = setting;
    const subscription = new Subscription(setting);
    const snapshots = new Snapshots(clock, subscription.readBlob, { sharesPromises: true });
    const confirmation = setting.clients.outsider ? ALWAYS_CONFIRMED : subscription;
    // Every query for a name that cannot be read would log the same line, and the subscription logs the cause.
    super({ clock, snapshots, confirmation, forwardUnder, log() {} });
    this.subscription = subscription;
    this.#setting = setting;
  }

  /** Gives what a question that is asked now is answered under, or nothing if there is no copy that may be used. */
  admit(): Admitted | undefined {
    const { edition } = this.subscription.copy;
    const askedAt = this.#setting.clock.now();
    if (!edition || askedAt - edition.vouchedAt > MAX_COPY_AGE_MS) return undefined;
    return { view: edition.view, caller: this.#callerUnder(edition.view), askedAt, background: BACKGROUND };
  }

  /** A proxy's clients are taken to be where it is, and a name server's could be anywhere. */
  #callerUnder(view: CatalogView): Caller {
    const { home, whereabouts } = this.subscription.copy;
    const { clients } = this.#setting;
    const generation = clients.observer?.generation;
    let latest = this.#latestCaller;
    if (latest?.view !== view || latest.whereabouts !== whereabouts || latest.generation !== generation) {
      const { place } = whereabouts;
      const regionRanks = place && view.placeMatters(home) ? view.regionMap?.ranksFrom(place) : undefined;
      latest = {
        view,
        whereabouts,
        generation,
        caller: new Caller(clients.outsider ? clients : { ...clients, home, regionRanks }),
      };
      this.#latestCaller = latest;
    }
    return latest.caller;
  }
}
