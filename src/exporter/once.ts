// Takes one snapshot, from a cluster or from files, and pushes it.

import { isProblem } from '../api/problem.ts';
import type { Head } from '../api/push.ts';
import { Failure } from '../base/errors.ts';
import { hasStatus, type KubeClient } from '../kube/client.ts';
import { nameOfFile } from '../node/files.ts';
import type { Log } from '../node/terminal.ts';
import type { ReadOptions } from './access.ts';
import { Access } from './access.ts';
import { discoverDomains } from './domain.ts';
import { kubectlLine, missingKinds, readObjectFiles } from './from-file.ts';
import { quoted } from './kinds/fields.ts';
import { kindsToRead } from './kinds/index.ts';
import { pluralTitle } from './kinds/kind.ts';
import { SERVICE } from './kinds/service.ts';
import { type ListTarget, listInto, pathOf } from './listing.ts';
import { ClusterModel, type Snapshot } from './model.ts';
import type { ObjectStore } from './object-store.ts';
import type { Pushed, Pusher } from './push.ts';

/** Takes a whole snapshot, or rejects: there is no partial one. `base` is the stored head, which a dry run lacks. */
type SnapshotReader = (base?: Head) => Promise<Snapshot>;

/** Manifests and redacted dumps have Services without addresses, and would pass for a cluster that has none. */
function refuseIfNoServiceIsUsable({ objects }: ClusterModel, paths: string[]): void {
  if ([...objects.of(SERVICE).values()].some((service) => service !== null)) return;
  // A Service that the label selector leaves out has no warning.
  const [skipped] = objects.warnings(SERVICE);
  if (!skipped) return;
  const files = paths.map(nameOfFile).join(', ');
  const example = `${quoted(skipped.object)}: ${skipped.message}`;
  throw new Failure(
    `every Service in ${files} is skipped, so nothing was sent (${example}). Make it with: ${kubectlLine()}`,
  );
}

/** The files are read now, so that a bad one is refused before the Worker is called. */
export async function fileReader(
  paths: string[],
  { config, domainSources, log }: ReadOptions,
): Promise<SnapshotReader> {
  const { objects, configMaps } = await readObjectFiles(paths);
  const model = new ClusterModel(config);
  for (const [kind, object] of objects) model.objects.set(kind, object);
  refuseIfNoServiceIsUsable(model, paths);
  const configMap = async (name: string): Promise<unknown> => configMaps.get(name);
  let snapshot: Snapshot | undefined;
  const kindsInFiles = new Set(objects.map(([kind]) => kind));
  return async (base) => {
    const stored = base?.stored?.facts;
    snapshot ??= model.onlySnapshot(await discoverDomains({ ...domainSources, configMap, stored }, log));
    const { unlisted, warnings } = missingKinds(kindsInFiles, config, base);
    for (const warning of warnings) log.warn(warning);
    return { ...snapshot, unlisted };
  };
}

export function clusterReader(client: KubeClient, options: ReadOptions): SnapshotReader {
  const { config, domainSources, log } = options;
  const access = new Access(options);

  async function list(target: ListTarget, store: ObjectStore): Promise<void> {
    const path = await pathOf(client, target);
    if (!path) return;
    const onProgress = (count: number): void => log.progress(`Listing ${pluralTitle(target.kind)}: ${count}`);
    try {
      await listInto(client, store, { ...target, path, onProgress });
      access.noteListed(target);
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      for (const narrower of await access.insteadOf(target, error as Error, client, store)) await list(narrower, store);
    }
  }

  return async (base) => {
    access.noteHead(base);
    const stored = base?.stored?.facts;
    const domains = await discoverDomains({ ...domainSources, configMap: client.systemConfigMap, stored }, log);
    const model = new ClusterModel(config);
    for (const kind of kindsToRead(config)) await list({ kind }, model.objects);
    return model.onlySnapshot(domains);
  };
}

const MAX_RACES = 5;

/** Lists and pushes. If another exporter commits meanwhile, its listing may be the later one, so this starts again. */
export async function exportOnce(
  read: SnapshotReader,
  pusher: Pusher,
  log: Log,
): Promise<{ snapshot: Snapshot; pushed: Pushed }> {
  for (let races = 1; ; races++) {
    const base = await pusher.head();
    const snapshot = await read(base);
    try {
      return { snapshot, pushed: await pusher.push(snapshot, base) };
    } catch (error) {
      if (!isProblem(error, 'conflict') || races === MAX_RACES) throw error;
      log.info('another push came first: starting again');
    }
  }
}
