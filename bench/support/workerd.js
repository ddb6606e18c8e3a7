import { once } from 'node:events';
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { generateCertificate } from '../../src/node/certificate.ts';
import { COMPATIBILITY_DATE } from '../../src/server/workerd/config.ts';
import { freePort, root, start, tempDir, until } from '../../test/support/processes.ts';
import { ADMIN, workerAt } from '../../test/support/worker.ts';

export const [SERVER_CORE, LOAD_CORE] = [0, 1];
const WORKERD = createRequire(import.meta.url)('workerd').default;

function workerConfig(name, file, more = '') {
  const modules = `modules = [(name = "${file}", esModule = embed "${file}")]`;
  return `(name = "${name}", worker = (${modules}, compatibilityDate = "${COMPATIBILITY_DATE}", ${more}))`;
}

/** This is the KV that comes with workerd. It keeps its index in SQLite, and large values in files. */
const KV = `(name = "kv", worker = (
  modules = [(name = "kv.js", bundled = "/workerd/kv.js")],
  compatibilityDate = "${COMPATIBILITY_DATE}",
  durableObjectStorage = (localDisk = "disk"),
  durableObjectNamespaces = [(className = "KVNamespace", uniqueKey = "kv", enableSql = true, preventEviction = true)],
  bindings = [(name = "SHARD", durableObjectNamespace = "KVNamespace"), (name = "BLOBS", service = "disk")]))`;
const BINDINGS = `bindings = [
  (name = "SNAPSHOTS", kvNamespace = (name = "kv", props = (json = ${JSON.stringify('{"namespace":"snapshots"}')}))),
  (name = "REGISTRY", durableObjectNamespace = (className = "Registry", serviceName = "writer")),
  (name = "KUBEDOH_ADMIN_TOKEN", text = "${ADMIN}")]`;
const REGISTRY = `durableObjectStorage = (localDisk = "disk"),
  durableObjectNamespaces = [(className = "Registry", uniqueKey = "registry", enableSql = true, preventEviction = true)]`;

/**
 * Bare workerd on one core, because Miniflare's direct sockets have no TLS and CoreDNS's DoH has nothing else.
 * It runs the real bundle as `writer`, which takes pushes and holds the Registry, and again in one isolate for each
 * of `readers`; and the two yardsticks, `empty` and `floor`. To start again with the same data, give the same `dir`.
 */
export async function startWorkerd(readers, { tls = false, inspect = false, v8Flags = [], dir = tempDir() } = {}) {
  copyFileSync(join(root, 'dist/worker.js'), join(dir, 'worker.js'));
  for (const file of ['empty-worker.js', 'floor-worker.js'])
    copyFileSync(new URL(file, import.meta.url), join(dir, file));
  const { cert, key } = await generateCertificate(['127.0.0.1']);
  const [certFile, keyFile] = [join(dir, 'tls.crt'), join(dir, 'tls.key')];
  writeFileSync(certFile, cert);
  writeFileSync(keyFile, key);

  const urls = {};
  const sockets = [];
  for (const name of ['writer', 'empty', 'floor', ...readers]) {
    const address = `127.0.0.1:${await freePort()}`;
    const isSecure = tls && name !== 'writer';
    const https =
      'https = (tlsOptions = (keypair = (privateKey = embed "tls.key", certificateChain = embed "tls.crt")))';
    urls[name] = `${isSecure ? 'https' : 'http'}://${address}`;
    sockets.push(`(name = "${name}", address = "${address}", service = "${name}", ${isSecure ? https : 'http = ()'})`);
  }
  const services = [
    `(name = "disk", disk = (path = "${dir}", writable = true))`,
    KV,
    workerConfig('empty', 'empty-worker.js'),
    workerConfig('floor', 'floor-worker.js'),
    workerConfig('writer', 'worker.js', `${BINDINGS}, ${REGISTRY}`),
    ...readers.map((name) => workerConfig(name, 'worker.js', BINDINGS)),
  ];
  writeFileSync(
    join(dir, 'config.capnp'),
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (services = [${services}], sockets = [${sockets}],
      v8Flags = ${JSON.stringify(v8Flags)});`,
  );

  const inspector = `127.0.0.1:${await freePort()}`;
  const flags = ['--experimental', ...(inspect ? [`--inspector-addr=${inspector}`] : [])];
  const server = start('taskset', ['-c', SERVER_CORE, WORKERD, 'serve', ...flags, join(dir, 'config.capnp')]);
  // No request is sent, so that every isolate is still new.
  await until(
    () => Object.values(urls).every((url) => server.stderr.includes(`Listening on ${url}`)),
    () => `workerd:\n${server.stderr}`,
  );
  const writer = workerAt(urls.writer);
  return {
    dir,
    urls,
    writer,
    server,
    certFile,
    keyFile,
    cpuMs: () => cpuMsOf(server.pid),
    /** Requests run on this thread. The others are V8's compilers and collectors, among others. */
    mainThreadMs: () => cpuMsOf(server.pid, [server.pid]),
    inspect: (name) => inspectIsolate(inspector, name),
  };
}

/** The time that a process's threads have spent on a core. */
function cpuMsOf(pid, tasks = readdirSync(`/proc/${pid}/task`)) {
  const nanosecondsOf = (task) => Number(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8').split(' ')[0]);
  return tasks.reduce((sum, task) => sum + nanosecondsOf(task), 0) / 1e6;
}

/** Gives a function that calls one method of an isolate's inspector. */
async function inspectIsolate(address, name) {
  const socket = new WebSocket(`ws://${address}/${name}`);
  await once(socket, 'open');
  let lastId = 0;
  return (method, params) =>
    new Promise((resolve, reject) => {
      const id = ++lastId;
      socket.onmessage = ({ data }) => {
        const reply = JSON.parse(data);
        if (reply.id === id) reply.error ? reject(new Error(reply.error.message)) : resolve(reply.result);
      };
      socket.send(JSON.stringify({ id, method, params }));
    });
}
