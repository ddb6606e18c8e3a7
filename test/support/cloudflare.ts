import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createServer as createTlsServer } from 'node:tls';
import { generateCertificate } from '../../src/node/certificate.ts';
import { later, serveOnLoopback, tempDir, tempFile } from './processes.ts';
import { startWorker } from './worker.ts';

const ACCOUNT = 'a'.repeat(32);
const SUBDOMAIN = 'example';

class Refusal extends Error {
  constructor(status, code, message) {
    super(message);
    Object.assign(this, { status, code });
  }
}

/** Runs an uploaded bundle with its uploaded variables, and logs the hint of each call to the Registry. */
const wrapperWith = (variables) => `
  import worker from './bundle.js';
  export { Registry } from './bundle.js';
  export default {
    fetch(request, env, ctx) {
      const getByName = (name, options) => {
        console.log('hint ' + options?.locationHint);
        return env.REGISTRY.getByName(name, options);
      };
      return worker.fetch(request, { ...env, ...${JSON.stringify(variables)}, REGISTRY: { getByName } }, ctx);
    },
  };`;

/**
 * Stands in for the part of Cloudflare's API that wrangler deploys through, and runs each upload on workerd.
 * `env` also names a proxy, which leads `hosts` to their Workers and refuses all else, so nothing leaves this machine.
 */
export async function startCloudflare(hosts) {
  const cloud = {
    scripts: new Map(),
    namespaces: [],
    requests: [],
    refusedHosts: [],
    dnsRecords: [],
    fails: () => false,
  };

  function scriptOf(name) {
    if (!cloud.scripts.has(name)) throw new Refusal(404, 10007, 'This Worker does not exist on your account.');
    return cloud.scripts.get(name);
  }

  async function upload(name, request) {
    const form = await request.formData();
    const metadata = JSON.parse(form.get('metadata'));
    const script = cloud.scripts.get(name) ?? { bindings: [], domains: [], dataDir: tempDir() };
    const earlier = (binding) => script.bindings.find((each) => each.name === binding.name);
    const given = metadata.bindings.map((binding) => (binding.type === 'inherit' ? earlier(binding) : binding));
    const kept = script.bindings.filter(
      (old) => metadata.keep_bindings?.includes(old.type) && !given.some((each) => each.name === old.name),
    );
    script.bindings = [...given, ...kept];
    script.migrationTag = metadata.migrations?.new_tag ?? script.migrationTag;
    script.bundle = await form.get(metadata.main_module).text();
    const texts = script.bindings.filter(({ text }) => text).map((binding) => [binding.name, binding.text]);
    await script.worker?.stop();
    const wrapper = wrapperWith({ KUBEDOH_LOCAL: '', KUBEDOH_ADMIN_TOKEN: '', ...Object.fromEntries(texts) });
    script.worker = await startWorker({ dataDir: script.dataDir, bundle: script.bundle, wrapper });
    cloud.scripts.set(name, script);
    return { id: randomUUID(), deployment_id: randomUUID(), resources: { script: { etag: 'etag' } } };
  }

  async function createNamespace(_, request) {
    const { title } = await request.json();
    if (cloud.namespaces.some((each) => each.title === title)) throw new Refusal(400, 10014, 'It already exists.');
    cloud.namespaces.push({ id: randomBytes(16).toString('hex'), title });
    return cloud.namespaces.at(-1);
  }

  const described = (name) => ({ id: name, tag: name, migration_tag: scriptOf(name).migrationTag });
  const routes = {
    'GET /storage/kv/namespaces': () => cloud.namespaces,
    'POST /storage/kv/namespaces': createNamespace,
    'GET /workers/subdomain': () => ({ subdomain: SUBDOMAIN }),
    'GET /workers/scripts': () => [...cloud.scripts.keys()].map(described),
    'GET /workers/services/*': (name) => ({ default_environment: { script: described(name) } }),
    'PUT /workers/scripts/*': upload,
    'POST /workers/scripts/*/versions': upload,
    'GET /workers/scripts/*/deployments': (name) => scriptOf(name) && { deployments: [] },
    'POST /workers/scripts/*/deployments': () => ({ id: randomUUID() }),
    'PATCH /workers/scripts/*/script-settings': () => ({}),
    'GET /workers/scripts/*/settings': (name) => ({ bindings: scriptOf(name).bindings }),
    'GET /workers/scripts/*/secrets': (name) =>
      scriptOf(name).bindings.flatMap(({ name, type }) => (type === 'secret_text' ? { name, type } : [])),
    'GET /workers/workers/*': (name) => ({
      subdomain: { enabled: scriptOf(name).hasWorkersDev ?? true, previews_enabled: false },
    }),
    async 'POST /workers/scripts/*/subdomain'(name, request) {
      const wanted = await request.json();
      scriptOf(name).hasWorkersDev = wanted.enabled;
      return wanted;
    },
    async 'POST /workers/scripts/*/domains/changeset'(_, request) {
      const conflicting = (await request.json()).filter(({ hostname }) => cloud.dnsRecords.includes(hostname));
      return { added: [], removed: [], updated: [], conflicting };
    },
    async 'PUT /workers/scripts/*/domains/records'(name, request) {
      scriptOf(name).domains = (await request.json()).origins.map(({ hostname }) => hostname);
      return [];
    },
  };

  const api = createServer(async (incoming, response) => {
    const path = new URL(incoming.url, 'http://api').pathname.replace(`/accounts/${ACCOUNT}`, '');
    const name = /^\/workers\/\w+\/([^/]+)/.exec(path)?.[1];
    const route = `${incoming.method} ${path.replace(/^(\/workers\/\w+)\/[^/]+/, '$1/*')}`;
    cloud.requests.push(route);
    const request = new Response(await buffer(incoming), { headers: incoming.headers });
    response.setHeader('content-type', 'application/json');
    try {
      if (cloud.fails(route)) throw new Refusal(400, 1, 'The test refuses this.');
      if (!routes[route]) throw new Refusal(404, 7003, `The stand-in lacks ${route}.`);
      response.end(JSON.stringify({ success: true, errors: [], result: await routes[route](name, request) }));
    } catch ({ status = 500, code, message }) {
      response.writeHead(status).end(JSON.stringify({ success: false, errors: [{ code, message }], result: null }));
    }
  });

  const certificate = await generateCertificate(hosts);
  const edge = createTlsServer(certificate, (client) => {
    const host = client.servername;
    const serves = ([name, { domains }]) => domains.includes(host) || host === `${name}.${SUBDOMAIN}.workers.dev`;
    const [, script] = [...cloud.scripts].find(serves) ?? [];
    const url = script?.worker.url ?? cloud.strangerUrl;
    if (!url) return client.destroy();
    pipeline(client, connect(new URL(url).port, '127.0.0.1'), client, () => {});
  });
  await once(edge.listen(0, '127.0.0.1'), 'listening');
  later(() => edge.close());
  const proxy = createServer().on('connect', ({ url }, client) => {
    if (!hosts.includes(url.replace(/:443$/, ''))) {
      cloud.refusedHosts.push(url);
      return client.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\n\r\n');
    }
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(client, connect(edge.address().port, '127.0.0.1'), client, () => {});
  });

  const proxyUrl = await serveOnLoopback(proxy);
  cloud.env = {
    CLOUDFLARE_API_BASE_URL: await serveOnLoopback(api),
    CLOUDFLARE_API_TOKEN: 'stand-in',
    CLOUDFLARE_ACCOUNT_ID: ACCOUNT,
    XDG_CONFIG_HOME: tempDir(),
    KUBEDOH_CA_FILE: tempFile('edge.crt', certificate.cert),
    HTTPS_PROXY: proxyUrl,
    NO_PROXY: '127.0.0.1',
    no_proxy: '127.0.0.1',
  };
  cloud.binding = (name, binding) => scriptOf(name).bindings.find((each) => each.name === binding);
  return cloud;
}
