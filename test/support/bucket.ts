import { freePort, start, tempDir, tempFile, until } from './processes.ts';

const PORT_FLAGS = ['master', 'volume', 'filer', 's3'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
const KEYS = { accessKey: 'test-access-key', secretKey: 'test-secret-key' };

/** Starts SeaweedFS on loopback with one bucket. It gives the bucket's URL, and the variables that lead to it. */
export async function startBucket() {
  const distinct = new Set();
  while (distinct.size < PORT_FLAGS.length) distinct.add(await freePort());
  const ports = Object.fromEntries([...distinct].map((port, index) => [PORT_FLAGS[index], port]));
  const identities = [{ name: 'test', credentials: [KEYS], actions: ['Admin', 'Read', 'Write', 'List'] }];
  const dir = tempDir();
  const flags = {
    ...ports,
    dir,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 64,
    'volume.minFreeSpace': 0,
    'volume.max': 32,
    'filer.localSocket': `${dir}/filer.sock`,
    s3: true,
    's3.config': tempFile('s3.json', { identities }),
    's3.localSocket': `${dir}/s3.sock`,
    's3.port.iceberg': 0,
  };
  const args = Object.entries(flags).map(([flag, value]) => `-${flag}=${value}`);
  const server = start('weed', ['server', ...args], { cwd: dir });
  const endpoint = `http://127.0.0.1:${ports['s3.port']}`;

  // A file in the filer makes the bucket, and shows that a volume can be written to.
  const isReady = async () => {
    const written = await fetch(`http://127.0.0.1:${ports['filer.port']}/buckets/dns/ready`, {
      method: 'PUT',
      body: 'yes',
    });
    return written.ok && (await fetch(endpoint));
  };
  await until(isReady, () => `SeaweedFS, which said:\n${server.stderr.slice(-3000)}`);
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: KEYS.accessKey,
    AWS_SECRET_ACCESS_KEY: KEYS.secretKey,
    AWS_SESSION_TOKEN: undefined,
    AWS_CREDENTIALS_FILE: undefined,
  };
  return { url: 's3://dns/fleet', env };
}
