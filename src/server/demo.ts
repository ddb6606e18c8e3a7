import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { shellWord } from '../base/quoting.ts';
import { dohPath } from '../client-setups/index.ts';
import { exporterConfig, intervalMsOf } from '../config/exporter.ts';
import { API_VERSION } from '../config/fields.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import { exportOnce, fileReader } from '../exporter/once.ts';
import { Pusher } from '../exporter/push.ts';
import { HostZones } from '../fleet/host-zones.ts';
import { plainLog } from '../node/terminal.ts';
import type { WorkerClient } from '../node/worker-client.ts';
import type { DataDir } from './data-dir.ts';

const CLUSTERS = { east: {}, west: {}, eu: { network: 'europe' } };
/** An Ingress in each of the example clusters has this host. */
const HOSTNAME = 'shop.corp.example';

export function exampleFile(name: string): string {
  // This code runs from the bundle, in dist/.
  return fileURLToPath(new URL(`../examples/${name}`, import.meta.url));
}

/** Loads the example clusters through the real exporter, and gives a query token. */
export async function loadDemo(client: WorkerClient, dataDir: DataDir): Promise<string> {
  const log = plainLog();
  for (const [cluster, settings] of Object.entries(CLUSTERS)) {
    // Nothing reports for these clusters, so they promise little, and do not go stale.
    const config = exporterConfig.parse({
      apiVersion: API_VERSION,
      kind: 'ExporterConfiguration',
      interval: '365d',
      ...settings,
    });
    const read = await fileReader([exampleFile(`${cluster}.yaml`)], { config, domainSources: {}, log });
    await exportOnce(read, new Pusher(client, { cluster, intervalMs: intervalMsOf(config), force: true }), log);
    await client.call('undrainCluster', { cluster });
  }
  return demoToken(client, dataDir);
}

/** The token is kept from run to run, so that commands which were printed before go on working. */
async function demoToken(client: WorkerClient, dataDir: DataDir): Promise<string> {
  const [keptId, keptToken] = dataDir.read('demo-token')?.split(' ') ?? [];
  if (keptToken) {
    const tokens = await client.call('listTokens');
    if (tokens.some(({ id }) => id === keptId)) return keptToken;
  }
  const made = await client.call('createToken', { role: 'query', name: 'demo' });
  dataDir.write('demo-token', `${made.id} ${made.token}`);
  return made.token;
}

/** Gives a path to paste into a shell. It is relative if it lies under the working directory. */
export function shortPath(path: string): string {
  const relativePath = relative('.', path);
  return shellWord(relativePath.startsWith('..') ? path : relativePath);
}

interface DemoFacts {
  url: string;
  token: string;
  config: ResolverConfig;
  /** There is no file if the admin token came from the environment. */
  adminTokenFile: string | undefined;
}

export function demoText({ url, token, config, adminTokenFile }: DemoFacts): string {
  const [federation] = config.federations;
  const shared = federation
    ? `checkout.shop.${federation.name}.svc.cluster.local`
    : 'checkout.shop.svc.clusterset.local';
  // A config of the user's own may have no host zone for the demo's hostname.
  const everywhere = HostZones.of(config).zoneOf(HOSTNAME) ? HOSTNAME : `web.shop.lb.${config.fleetDomain}`;
  const curl = (name: string, cluster?: string): string =>
    `  curl -s '${url}${dohPath({ cluster, token })}?name=${name}'`;
  // The commands avoid npx. Where that does not find this install, it fetches whatever package has the name.
  const kubedoh = `node ${shortPath(exampleFile('../dist/kubedoh.js'))}`;
  const adminToken = adminTokenFile ? `$(cat ${shortPath(adminTokenFile)})` : '$KUBEDOH_ADMIN_TOKEN';
  return `
The demo clusters east, west and eu are loaded.

DoH URL:  ${url}/dns-query/${token}

A service in one cluster, and one name across all three:
${curl(`web.shop.svc.west.${config.fleetDomain}`)}
${curl(`web.shop.lb.${config.fleetDomain}`)}

A federated lookup from east, which has no checkout service of its own, ends in west's address:
${curl(shared, 'east')}

All three serve ${everywhere}, and a client in east gets east's address:
${curl(everywhere, 'east')}

Watch it fail over to west, and come back:
  export KUBEDOH_URL=${url} KUBEDOH_TOKEN=${adminToken}
  ${kubedoh} clusters drain east
  ${kubedoh} query ${everywhere} --cluster east --explain
  ${kubedoh} clusters undrain east
`;
}
