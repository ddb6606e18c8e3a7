import { Failure } from '../../base/errors.ts';
import { withoutFinalSlash } from '../../base/url.ts';
import { tell } from '../../node/terminal.ts';
import { WorkerClient } from '../../node/worker-client.ts';
import { type WorkerOptions, workerAccess } from '../worker-options.ts';
import { installedValues, uninstall } from './helm.ts';
import { type ReleaseOptions, readMembership } from './membership.ts';

/** Undoes `join`. A kubeconfig or URL that points at the wrong place must delete nothing. */
export async function leave(id: string, options: WorkerOptions & ReleaseOptions): Promise<void> {
  const access = await workerAccess(options);
  const { worker, uid, release, fleet, joined } = await readMembership(id, new WorkerClient(access), options);
  const installed = installedValues(release);
  // Around a rebuild, the identity and the last push can be of different clusters.
  const records = [joined, fleet.find((cluster) => cluster.id === id)].filter((record) => record !== undefined);
  const isRecorded = records.some((record) => record.uid === uid);
  const isAnotherClusters = records.some((record) => record.uid !== null && record.uid !== uid);
  const where = `${release.namespace}/${release.name}`;

  const otherWay = `Check --kubeconfig and --context. If that cluster is gone, run: kubedoh clusters remove ${id}`;
  if (installed && installed.cluster !== id) {
    throw new Failure(`the release ${where} exports this cluster as ${installed.cluster}, not ${id}. ${otherWay}`);
  }
  if (!installed && records.length === 0)
    throw new Failure(`there is no cluster ${id}, and no release ${where}: nothing to undo`);
  if (!installed && !isRecorded) throw new Failure(`this cluster is not known to be ${id}. ${otherWay}`);
  const isThisClustersWorker = isRecorded || installed?.url === withoutFinalSlash(access.url);
  if (!isThisClustersWorker) {
    throw new Failure(`the release ${where} pushes to another Worker: give --url ${installed?.url}`);
  }

  if (installed) {
    uninstall(release);
    tell(`Uninstalled the Helm release ${where}. Its namespace stays.`);
  } else {
    tell(`note: there is no Helm release ${where}. If something else runs the exporter, stop it there.`);
  }
  if (installed?.proxy?.enabled) {
    tell("warning: if CoreDNS's config forwards to this release, take that out.");
  }
  if (isAnotherClusters)
    return tell(
      `Another cluster has the id too, so its names stay. To delete them, run: kubedoh clusters remove ${id}`,
    );
  if (records.length > 0) await worker.call('removeCluster', { cluster: id });
  tell(`${id} has left. Its names and identity are removed.`);
}
