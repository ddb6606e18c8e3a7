import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { deploymentProof, newTokenSecret } from '../../api/admin.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { shellWord } from '../../base/quoting.ts';
import { VERSION } from '../../base/version.ts';
import { pause } from '../../node/http.ts';
import { tell } from '../../node/terminal.ts';
import { type WorkerAccess, WorkerClient } from '../../node/worker-client.ts';
import { failure, report } from '../check/findings.ts';
import { runChecks } from '../commands/check.ts';
import type { YesOption } from '../losses.ts';
import { caFileOf, checkedToken, readCertificates } from '../options.ts';
import { CloudflareWorker } from './cloudflare.ts';
import { type Deployment, Wrangler } from './wrangler.ts';

function tokenFileOf(name: string): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'kubedoh', `${name}.admin-token`);
}

function savedToken(name: string): string | undefined {
  const file = tokenFileOf(name);
  return existsSync(file) ? readFileSync(file, 'utf8').trim() : undefined;
}

/** Makes a token and saves it before it is uploaded, since Cloudflare never shows a secret again. */
export function makeToken(name: string): string {
  const file = tokenFileOf(name);
  const token = newTokenSecret();
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    // An older token may belong to a Worker of the same name in another account.
    if (existsSync(file)) renameSync(file, `${file}.before-${Date.now()}`);
    writeFileSync(file, `${token}\n`, { mode: 0o600, flush: true });
  } catch (error) {
    throw new Failure(
      `nothing was deployed, since the admin token could not be saved: ${messageOf(error)}. ` +
        'Set XDG_CONFIG_HOME to a folder that you can write, or give your own token in KUBEDOH_ADMIN_TOKEN',
    );
  }
  return token;
}

const POLL_MS = 1000;

interface DeployOptions extends Deployment, YesOption {
  dryRun?: boolean;
  url?: string;
  caFile?: string;
  timeout: number;
}

function environmentToken(variable: string): string | undefined {
  const value = process.env[variable];
  return value ? checkedToken(value, variable) : undefined;
}

/** An address, and how to tell whether it is the Worker that was just uploaded. */
interface Address extends Omit<WorkerAccess, 'token'> {
  proofKey: string;
  /** A URL that the user gave may be a gateway, behind which the Worker knows itself by another host. */
  isGiven: boolean;
}

/** Throws unless the address is this deployment's. No token may be sent there until it has passed. */
async function checkIsOurs({ proofKey, isGiven, ...access }: Address): Promise<void> {
  const client = new WorkerClient({ ...access, token: async () => undefined });
  const challenge = randomBytes(16).toString('hex');
  const { host, proof } = await client.call('prove', { challenge });
  const isRightHost = isGiven || host === new URL(access.url).host;
  if (!isRightHost || proof !== deploymentProof(proofKey, challenge, host)) {
    throw new Failure('what answers there is not the Worker that was just uploaded');
  }
}

/** A new address, and a new release, take a while to reach every location. Gives the cause if the time runs out. */
async function whyNotReady(address: Address, timeoutMs: number): Promise<string | undefined> {
  tell(`Waiting for ${address.url} to be ready.`);
  const client = new WorkerClient({ ...address, token: async () => undefined });
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      await checkIsOurs(address);
      await client.call('readiness');
      return undefined;
    } catch (error) {
      if (Date.now() >= deadline) return messageOf(error);
    }
    await pause(POLL_MS);
  }
}

/** Finds a token that the Worker accepts, since the environment's may be another deployment's. */
async function signIn(address: Address, tokens: (string | undefined)[]): Promise<string | undefined> {
  for (const token of tokens.filter(Boolean)) {
    const client = new WorkerClient({ ...address, token: async () => token });
    if (await client.call('check').catch(() => undefined)) return token;
  }
  return undefined;
}

function nextSteps(name: string, url: string, token: string | undefined): string {
  const lines = [`export KUBEDOH_URL=${shellWord(url)}`];
  if (token && token === savedToken(name)) lines.push(`export KUBEDOH_TOKEN=$(cat ${shellWord(tokenFileOf(name))})`);
  else lines.push('# Set KUBEDOH_TOKEN to an admin token of this deployment.');
  lines.push('kubedoh clusters join east    # for each cluster; this also upgrades its exporter', 'kubedoh check');
  return ['', 'Next:', ...lines.map((line) => `  ${line}`)].join('\n');
}

/** Waits for the Worker, checks it, and says what to do next. It prefers the domain of an earlier deploy, if that works. */
async function verify(
  options: DeployOptions,
  first: Address,
  earlierDomain: string | undefined,
  knownTokens: (string | undefined)[],
): Promise<void> {
  const notReady = await whyNotReady(first, options.timeout);
  const isOurs = (address: Address): Promise<boolean> =>
    checkIsOurs(address).then(
      () => true,
      () => false,
    );
  const atDomain = earlierDomain === undefined ? undefined : { ...first, url: `https://${earlierDomain}` };
  const address = atDomain && (await isOurs(atDomain)) ? atDomain : first;
  if (atDomain && address !== atDomain)
    tell(`note: ${earlierDomain} does not lead to this Worker. Give --domain to attach it.`);
  const token = (await isOurs(address)) ? await signIn(address, knownTokens) : undefined;
  const { url, ca } = address;

  // The checks run even if the Worker is not ready, because they may name the cause.
  const findings = await runChecks({ url, ca, token: async () => token }, { needsToken: false });
  if (notReady) {
    const remedy = "A new domain's certificate can take several minutes. Run kubedoh check later.";
    findings.unshift(failure('ready', `the Worker is deployed, but not ready: ${notReady}`, remedy));
  }
  try {
    report({}, findings);
  } finally {
    console.log(nextSteps(options.name, url, token));
  }
}

export async function deploy(options: DeployOptions): Promise<void> {
  const { name, domain, location } = options;
  const wrangler = new Wrangler(options);
  if (options.dryRun) {
    await wrangler.dryRun();
    console.log(`This would deploy kubedoh ${VERSION} as ${name}${domain ? `, at https://${domain}` : ''}.`);
    return;
  }

  // Whatever can be wrong on this machine is found before anything changes on Cloudflare.
  const givenToken = environmentToken('KUBEDOH_ADMIN_TOKEN');
  const knownTokens = [savedToken(name), givenToken, environmentToken('KUBEDOH_TOKEN')];
  const caFile = caFileOf(options);
  const ca = caFile && (await readCertificates(caFile));

  const { isDeployed, hasAdminToken } = await wrangler.existing();
  const worker = isDeployed || domain ? new CloudflareWorker(await wrangler.login(), name) : undefined;
  const before = isDeployed ? await worker?.describe() : undefined;
  if (before && !before.isKubedoh) {
    throw new Failure(`nothing was deployed, since the Worker ${name} is not kubedoh's: choose another --name`);
  }
  if (isDeployed && location) tell('note: a Registry that exists never moves, so --location applies only to a new one');
  if (hasAdminToken) tell(`Upgrading ${name}. Its admin token stays as it is.`);
  const madeToken = hasAdminToken || givenToken ? undefined : makeToken(name);
  if (madeToken) tell(`The first admin token is saved in ${tokenFileOf(name)}. Keep a copy.`);
  const firstToken = hasAdminToken ? undefined : (givenToken ?? madeToken);
  const proofKey = randomBytes(16).toString('hex');
  const hasWorkersDev = before?.hasWorkersDev ?? true;
  const workersDevUrl = await wrangler.deploy({ ...options, proofKey, hasWorkersDev }, firstToken);
  console.log(isDeployed ? `Upgraded ${name} to kubedoh ${VERSION}.` : `Deployed kubedoh ${VERSION} as ${name}.`);
  if (madeToken) console.log(`Its admin token, which is not shown again: ${madeToken}`);

  if (domain) await worker?.attachDomain(domain, options);

  const chosenUrl = options.url ?? (domain && `https://${domain}`);
  const url = chosenUrl ?? workersDevUrl ?? (before?.domain && `https://${before.domain}`);
  if (!url) return tell('Its address under workers.dev is off, so it was not checked. Run kubedoh check with its URL.');
  const address = { url, ca, proofKey, isGiven: options.url !== undefined };
  await verify(options, address, chosenUrl ? undefined : before?.domain, firstToken ? [firstToken] : knownTokens);
}
