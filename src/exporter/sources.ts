import type { Head } from '../api/push.ts';
import type { ExporterConfig } from '../config/exporter.ts';
import type { Log } from '../node/log.ts';
import { type DomainSources, discoverDomains } from './domain.ts';
import { readObjectFiles } from './from-file.ts';
import { kindsToRead } from './kinds/index.ts';
import { pluralTitle } from './kinds/kind.ts';
import type { KubeClient } from './kube/client.ts';
import { listInto, pathOf } from './kube/list.ts';
import { ClusterModel, type Snapshot } from './model.ts';

/** Takes a whole snapshot, or rejects: there is no partial one. `base` is the stored head, which a dry run lacks. */
export type Source = (base?: Head) => Promise<Snapshot>;

export interface SourceOptions {
  config: ExporterConfig;
  domainSources: DomainSources;
  log: Log;
}

/** The files are read now, so that a bad one is refused before the Worker is called. */
export async function fileSource(paths: string[], { config, domainSources, log }: SourceOptions): Promise<Source> {
  const { objects, configMaps } = await readObjectFiles(paths);
  const model = new ClusterModel(config);
  for (const [kind, object] of objects) model.objects.set(kind, object);
  const domains = await discoverDomains({ ...domainSources, configMap: async (name) => configMaps.get(name) }, log);
  const snapshot = model.snapshot(domains);
  return async () => snapshot;
}

export function clusterSource(client: KubeClient, { config, domainSources, log }: SourceOptions): Source {
  return async () => {
    const domains = await discoverDomains({ ...domainSources, configMap: client.systemConfigMap }, log);
    const model = new ClusterModel(config);
    for (const kind of kindsToRead(config)) {
      const path = await pathOf(client, kind);
      const onProgress = (count: number): void => log.progress(`Listing ${pluralTitle(kind)}: ${count}`);
      if (path) await listInto(client, model.objects, { kind, path, onProgress });
    }
    return model.snapshot(domains);
  };
}
