import type { ClientInfo } from '../api/admin.ts';
import type { WorkerClient } from '../node/worker-client.ts';

/** A cluster may be named before its first push, so what may be a typo only gets a note. */
export async function noteIfUnknown(client: WorkerClient, cluster: string | undefined): Promise<void> {
  if (!cluster) return;
  const ids = (await client.json<ClientInfo>('GET', '/v1/client-info')).clusters.map(({ id }) => id);
  if (ids.length > 0 && !ids.includes(cluster))
    console.error(`note: no cluster ${cluster} has pushed yet; there are: ${ids.join(', ')}`);
}
