import type { Head } from '../api/push.ts';
import { unique } from '../base/lists.ts';
import type { ExporterConfig } from '../config/exporter.ts';
import { type KubeClient, KubeError } from '../kube/client.ts';
import type { KubeObject } from '../kube/watch-stream.ts';
import type { Log } from '../node/terminal.ts';
import type { DomainSources } from './domain.ts';
import { kindTag, outsideTag, pluralTitle } from './kinds/kind.ts';
import { assumedNamespace, NAMESPACE } from './kinds/namespace.ts';
import { NODE } from './kinds/node.ts';
import type { ListTarget } from './listing.ts';
import type { ObjectStore } from './object-store.ts';

export interface ReadOptions {
  config: ExporterConfig;
  domainSources: DomainSources;
  log: Log;
  /** The user has agreed to lose what the stored head has and this export lacks. */
  force?: boolean | undefined;
}

function titleOf({ kind, namespace }: ListTarget): string {
  const title = kind.group ? `${pluralTitle(kind)} of ${kind.group}` : pluralTitle(kind);
  return namespace ? `${title} in ${namespace}` : title;
}

function lostRight(refusal: Error): KubeError {
  const way = 'They could be read before. To go on without them, start the exporter with --force';
  return new KubeError(403, `${refusal.message}. ${way}`);
}

/** Decides what to do when RBAC forbids a listing. A kind that could not be read is unknown, and never empty. */
export class Access {
  readonly #options: ReadOptions;
  /** These are the titles of the targets that this process has listed. */
  readonly #listed = new Set<string>();
  readonly #passedOver = new Set<string>();
  #storedKinds: string[] = [];

  constructor(options: ReadOptions) {
    this.#options = options;
  }

  /** The stored head tells which kinds earlier runs have found objects of. */
  noteHead(head: Head | undefined): void {
    this.#storedKinds = this.#options.force ? [] : (head?.kinds ?? []);
  }

  noteListed(target: ListTarget): void {
    this.#listed.add(titleOf(target));
  }

  /** Gives the narrower targets to list in place of a forbidden one, or none to pass over it. Otherwise it rejects. */
  async insteadOf(target: ListTarget, refusal: Error, client: KubeClient, store: ObjectStore): Promise<ListTarget[]> {
    const { kind, namespace } = target;
    const { namespaces = [], excludeNamespaces = [] } = this.#options.config;
    if (namespaces.length > 0 && namespace === undefined) {
      const wanted = unique(namespaces).filter((name) => !excludeNamespaces.includes(name));
      // The narrower targets would leave out what was read in other namespaces, such as a shared Gateway.
      const sawOutside = this.#listed.has(titleOf(target)) || this.#storedKinds.includes(outsideTag(kind));
      if (kind.servesOtherNamespaces && sawOutside) throw lostRight(refusal);
      if (kind.namespaced) return wanted.map((name) => ({ kind, namespace: name }));
      if (kind === NAMESPACE) {
        await this.#assumeNamespaces(wanted, client, store);
        return [];
      }
    }
    if (kind === NODE) throw new KubeError(403, `${refusal.message}. With --zone and --region, Nodes are not read`);
    if (!kind.mayBeForbidden) throw refusal;

    const title = titleOf(target);
    const wasListed = this.#listed.has(title) || this.#listed.has(titleOf({ kind }));
    if (wasListed || this.#storedKinds.includes(kindTag(kind))) throw lostRight(refusal);
    if (this.#isFirstTime(title)) {
      this.#options.log.warn(`${title} are passed over, because RBAC forbids listing them: grant it to export them`);
    }
    return [];
  }

  /** Rights to list Services in a namespace show that it exists, and the export fails without those rights. */
  async #assumeNamespaces(names: string[], client: KubeClient, store: ObjectStore): Promise<void> {
    for (const name of names) store.set(NAMESPACE, assumedNamespace(name));
    const system = await client.optional<KubeObject>('/api/v1/namespaces/kube-system', 403, 404);
    if (system) store.set(NAMESPACE, system);
    if (!store.uid && this.#isFirstTime('kube-system')) {
      this.#options.log.info(
        'RBAC hides the namespace kube-system, so the Worker cannot check by its UID that this is the right cluster',
      );
    }
  }

  #isFirstTime(title: string): boolean {
    const isNew = !this.#passedOver.has(title);
    this.#passedOver.add(title);
    return isNew;
  }
}
