import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { Pusher } from '../src/exporter/push.ts';
import { WorkerClient } from '../src/node/worker-client.ts';
import { snapshotOf } from '../test/support/objects.ts';
import { sleep } from '../test/support/processes.ts';
import { clusterObjects, range, serviceFacts, sharedFrom } from './support/clusters.js';
import { median, printTable } from './support/report.js';
import { startWorkerd } from './support/workerd.js';

const TARGET_MS = 10;
const ISOLATES_EACH = 5;
const SERVICES = 500;
const SHARED = 50;
const STEPS = ['head', 'upload', 'commit', 'heartbeat'];
const IDENTITY = { cluster: 'cron', issuer: 'https://issuer.example', subject: 'system:serviceaccount:dns:exporter' };

/** Every version has other endpoints in all of its services, so that a push sends full uploads. */
function snapshotAt(version) {
  const optionsOf = (at) => ({
    endpoints: serviceFacts(at + version * SERVICES).endpoints,
    ...(at < SHARED && sharedFrom(1, at)),
  });
  return snapshotOf(clusterObjects(SERVICES, optionsOf));
}

async function serviceAccount() {
  const { publicKey, privateKey } = await generateKeyPair('RS256');
  const token = await new SignJWT({ iss: IDENTITY.issuer, sub: IDENTITY.subject, aud: 'kubedoh' })
    .setProtectedHeader({ alg: 'RS256', kid: 'key' })
    .setExpirationTime('1h')
    .sign(privateKey);
  return { token, identity: { ...IDENTITY, jwks: { keys: [{ ...(await exportJWK(publicKey)), kid: 'key' }] } } };
}

const NOT_REFUSED = new Error('the Registry took a commit that was out of date');
const ifConflict = (error) => (error.code === 'conflict' ? {} : Promise.reject(error));

/** Pushes a change and then a heartbeat, one request at a time, and gives the most CPU that each step took, by each meter. */
async function timePush(snapshot, { url, token, meters, isOutdated }) {
  const client = new WorkerClient({ url, token: async () => token });
  const worst = meters.map(() => ({}));
  let previous = Promise.resolve();
  async function timed(step, input) {
    await sleep(20);
    const before = meters.map((meter) => meter());
    const reply =
      isOutdated && step === 'commit'
        ? await client.call(step, { ...input, base: 0 }).then(() => Promise.reject(NOT_REFUSED), ifConflict)
        : await client.call(step, input);
    for (const [at, meter] of meters.entries()) worst[at][step] = Math.max(worst[at][step] ?? 0, meter() - before[at]);
    return reply;
  }
  function call(...request) {
    previous = previous.then(() => timed(...request));
    return previous;
  }
  const pusher = new Pusher({ call }, { cluster: IDENTITY.cluster, intervalMs: 3_600_000 });
  await pusher.push(snapshot, await pusher.head());
  if (!isOutdated) await pusher.push(snapshot, await pusher.head());
  return worst;
}

/** The requests of a cron push, in an isolate that has had none before. workerd is restarted for each push. */
export async function coldPush() {
  const { token: jwt, identity } = await serviceAccount();
  const { writer, dir, server } = await startWorkerd([]);
  // With no checkpoints, their CPU cannot be taken for a request's.
  await writer.configure({ kvWritesPerDay: 0, clusterIdentities: [identity] });
  const token = await writer.token('push', IDENTITY.cluster);
  let version = 0;
  await timePush(snapshotAt(version++), { url: writer.url, token, meters: [] });
  await server.stop('SIGKILL');

  const cases = [
    { title: 'With a push token', token, warm: 'writer', isolate: 'other' },
    { title: 'With a ServiceAccount token', token: jwt, warm: 'writer', isolate: 'other' },
    // The isolate does all of its own work on this commit, and the Registry next to none.
    { title: 'With a commit that is out of date', token, warm: 'writer', isolate: 'other', isOutdated: true },
    { title: 'With a push token, and the Registry waking in the same isolate', token, isolate: 'writer' },
  ];
  const rows = [];
  for (const { title, token, warm, isolate, isOutdated } of cases) {
    const rounds = [];
    for (const _ of range(ISOLATES_EACH)) {
      const { urls, mainThreadMs, cpuMs, server } = await startWorkerd(['other'], { dir });
      if (warm) await timePush(snapshotAt(version++), { url: urls[warm], token, meters: [] });
      const meters = [mainThreadMs, cpuMs];
      rounds.push(await timePush(snapshotAt(version++), { url: urls[isolate], token, meters, isOutdated }));
      await server.stop('SIGKILL');
    }
    const figure = (meter, step) => median(rounds.map((round) => round[meter][step])).toFixed(1);
    const cell = (step) => (step in rounds[0][0] ? `${figure(0, step)} (${figure(1, step)})` : '');
    rows.push([title, ...STEPS.map(cell), TARGET_MS]);
  }
  printTable(
    `A cron push of ${SERVICES} services in a new isolate, ms of CPU on the requests' thread (and on all)`,
    ['', ...STEPS, 'Target'],
    rows,
  );
}
