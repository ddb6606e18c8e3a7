// Decides which blobs a copy must hold.
//
//   The fleet index, and the home cluster          every family
//   Any other cluster                              what shared names read of it: its exported pods
//   The same, if a name can lead to its services   those too
//   A family that a query has once needed          that too, from then on

import { z } from 'zod';
import type { Catalog } from '../../snapshot/catalog.ts';
import { datasetsIn, FLEET } from '../../snapshot/catalog.ts';
import { FAMILIES } from '../../snapshot/families/index.ts';
import { NAMESPACES, SERVICES, UNSERVING } from '../../snapshot/families/services.ts';
import { SHARED } from '../../snapshot/families/shared.ts';
import type { Manifest } from '../../snapshot/manifest.ts';
import { bucketsOf, shardsIn } from '../../snapshot/manifest.ts';

const FOR_SHARED_NAMES: readonly string[] = [SHARED.name, UNSERVING.name];
const FOR_SERVICE_NAMES: readonly string[] = [SERVICES.name, NAMESPACES.name];
/** A target with this in it may be the name of a service in some cluster. */
const SERVICE_NAME_MARK = '.svc.';

export interface BlobName {
  dataset: string;
  hash: string;
}

/** What a copy has found out about its own needs. It is saved with the copy. */
export const learntNeeds = z.object({
  /** Each is `<cluster>/<family>`. */
  asked: z.array(z.string()),
  hasServiceTargets: z.boolean(),
});

export class Holdings {
  readonly #asked: Set<string>;
  #hasServiceTargets: boolean;
  /** Most datasets are the same from one version to the next, so each one's list is kept. */
  #lists = new Map<string, BlobName[]>();

  constructor({ asked, hasServiceTargets }: z.output<typeof learntNeeds> = { asked: [], hasServiceTargets: false }) {
    this.#asked = new Set(asked);
    this.#hasServiceTargets = hasServiceTargets;
  }

  get learnt(): z.output<typeof learntNeeds> {
    return { asked: [...this.#asked], hasServiceTargets: this.#hasServiceTargets };
  }

  noteAsked(dataset: string, family: string): void {
    this.#asked.add(`${dataset}/${family}`);
  }

  noteFetched(dataset: string, text: string): void {
    if (dataset === FLEET && text.includes(SERVICE_NAME_MARK)) this.#hasServiceTargets = true;
  }

  /** Lists a catalog's manifests, and the wanted shards of each manifest that `manifestOf` can give. */
  blobsOf(catalog: Catalog, home: string | undefined, manifestOf: (hash: string) => Manifest | undefined): BlobName[] {
    const { federations, records } = catalog.config;
    const leadsToServices =
      this.#hasServiceTargets ||
      federations.length > 0 ||
      records.some(({ values }) => values.some((value) => value.toLowerCase().includes(SERVICE_NAME_MARK)));
    const ofEveryCluster = leadsToServices ? [...FOR_SHARED_NAMES, ...FOR_SERVICE_NAMES] : FOR_SHARED_NAMES;

    const lists = new Map<string, BlobName[]>();
    const blobs = datasetsIn(catalog).flatMap(({ dataset, stored }) => {
      const isWanted = (family: string): boolean =>
        dataset === FLEET ||
        dataset === home ||
        ofEveryCluster.includes(family) ||
        this.#asked.has(`${dataset}/${family}`);
      const families = FAMILIES.map(({ name }) => name).filter(isWanted);
      const key = `${dataset} ${stored.manifest} ${families}`;
      const shards = this.#lists.get(key) ?? shardsOf(dataset, manifestOf(stored.manifest), families);
      if (shards) lists.set(key, shards);
      return [{ dataset, hash: stored.manifest }, ...(shards ?? [])];
    });
    this.#lists = lists;
    return blobs;
  }
}

function shardsOf(dataset: string, manifest: Manifest | undefined, families: string[]): BlobName[] | undefined {
  const hashes = manifest && families.flatMap((family) => bucketsOf(manifest, family).flatMap(shardsIn));
  return hashes?.map((hash) => ({ dataset, hash }));
}
