import { fork, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { root } from '../../scripts/conda.js';

export { root, sleep };

const cleanups = [];

/** Registers work for `cleanUp`, which each test file runs at its end. */
export function later(cleanup) {
  cleanups.push(cleanup);
}

export async function cleanUp() {
  while (cleanups.length > 0) await cleanups.pop()();
}

export function findProgram(name) {
  const folders = [
    join(root, '.tools/kubernetes/bin'),
    join(root, '.tools/kubectl/bin'),
    join(root, '.tools/seaweedfs/bin'),
    ...process.env.PATH.split(delimiter),
    '/usr/sbin',
  ];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

export function tempDir() {
  const path = mkdtempSync(join(tmpdir(), 'kubedoh-'));
  later(() => rmSync(path, { recursive: true, force: true, maxRetries: 5 }));
  return path;
}

/** Writes text, bytes or JSON to a new file, and gives its path. */
export function tempFile(name, content) {
  const path = join(tempDir(), name);
  writeFileSync(path, typeof content === 'string' || content instanceof Uint8Array ? content : JSON.stringify(content));
  return path;
}

/** A free port below the range that the kernel hands out, so that no connection takes it before its server does. */
export async function freePort() {
  for (;;) {
    const port = 11_000 + Math.floor(Math.random() * 20_000);
    const server = createServer().listen(port, '127.0.0.1');
    if (await once(server, 'listening').catch(() => false)) return once(server.close(), 'close').then(() => port);
  }
}

export async function until(condition, what, timeoutMs = 90_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(50)) {
    const result = await Promise.resolve()
      .then(condition)
      .catch(() => undefined);
    if (result) return result;
  }
  throw new Error(`timed out waiting for ${typeof what === 'function' ? what() : what}`);
}

/** Nothing of the developer's own clusters, Worker or proxy may reach a test. */
function isolatedEnvironment() {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(KUBE|CLUSTER_DOMAIN|HELM_|(https?|all)_proxy)/i.test(name),
  );
  return { ...Object.fromEntries(inherited), KUBECONFIG: join(tmpdir(), 'kubedoh-no-kubeconfig') };
}

export function start(program, args, { env, cwd = root, input } = {}) {
  const path = program.includes('/') ? program : (findProgram(program) ?? program);
  const child = spawn(path, args.map(String), { cwd, env: { ...isolatedEnvironment(), ...env } });
  const running = { pid: child.pid, stdout: '', stderr: '', code: undefined };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      running[stream] += text;
    });
  }
  child.stdin.on('error', () => {}).end(input);
  const exited = once(child, 'exit');
  running.done = once(child, 'close').then(([code]) => Object.assign(running, { code }));
  running.signal = (signal) => child.kill(signal);
  running.stop = (signal = 'SIGTERM') => {
    child.kill(signal);
    return exited.then(([code]) => code);
  };
  running.output = (pattern) =>
    until(
      () => pattern.exec(running.stdout + running.stderr),
      () => `${pattern} from ${program}, which said:\n${running.stdout}${running.stderr.slice(-3000)}`,
    );
  later(() => running.stop('SIGKILL'));
  return running;
}

export const run = (...args) => start(...args).done;

/** Runs a program that must succeed, and gives its stdout. */
export async function mustRun(program, args, options) {
  const { code, stdout, stderr } = await run(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited ${code}:\n${stdout}${stderr}`);
  return stdout;
}

export const BIN = join(root, 'dist/kubedoh.js');
export const startCli = (args, options) => start(process.execPath, [BIN, ...args], options);

/** These commands start programs, listen or leave timers, which only the end of their process clears away. */
const NEEDS_OWN_PROCESS = ['serve', 'proxy', 'nameserver', 'deploy', '--watch', '--follow'];
const idleClis = [];

function startLoadedCli() {
  const child = fork(join(root, 'test/support/loaded-cli.ts'), {
    execArgv: ['--no-warnings'],
    env: isolatedEnvironment(),
    serialization: 'advanced',
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8');
  for (const handle of [child, child.stdout, child.stderr, child.channel]) handle.unref();
  return child;
}

/** Gives what a stream says up to a mark, or up to its end. */
function textUpTo(stream, mark) {
  return new Promise((resolve) => {
    let text = '';
    const finish = () => {
      stream.off('data', take).off('end', finish);
      resolve(text.replace(mark, ''));
    };
    const take = (chunk) => {
      text += chunk;
      if (text.endsWith(mark)) finish();
    };
    stream.on('data', take).on('end', finish);
  });
}

/** Runs a command of the built binary to its end, in a process that has it loaded already wherever that will do. */
export async function cli(args, options = {}) {
  const { env = {}, cwd = root, input } = options;
  const setsUpNode = Object.keys(env).some((name) => name.startsWith('NODE_'));
  if (setsUpNode || args.some((word) => NEEDS_OWN_PROCESS.includes(word))) return startCli(args, options).done;

  const child = idleClis.pop() ?? startLoadedCli();
  const mark = randomUUID();
  const variables = Object.entries({ ...isolatedEnvironment(), ...env }).filter(([, value]) => value !== undefined);
  child.send({ args: args.map(String), env: Object.fromEntries(variables), cwd, input, mark });
  const replied = once(child, 'message');
  const [stdout, stderr] = await Promise.all([textUpTo(child.stdout, mark), textUpTo(child.stderr, mark)]);
  if (child.stderr.readableEnded) throw new Error(`kubedoh ${args.join(' ')} crashed:\n${stdout}${stderr}`);
  const [{ code }] = await replied;
  idleClis.push(child);
  return { code, stdout, stderr };
}

/** Starts an HTTP server on loopback, and gives its URL. */
export async function serveOnLoopback(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => {
    server.close();
    server.closeAllConnections?.();
  });
  return `http://127.0.0.1:${server.address().port}`;
}
