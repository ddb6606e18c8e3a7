import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { Failure } from '../../base/errors.ts';
import { canAsk } from '../../node/terminal.ts';
import type { Login } from './cloudflare.ts';

/** These are the places that Cloudflare takes as a hint for a Durable Object. */
export const LOCATIONS = ['wnam', 'enam', 'sam', 'weur', 'eeur', 'apac', 'apac-ne', 'apac-se', 'oc', 'afr', 'me'];

export interface Deployment {
  name: string;
  domain?: string | undefined;
  location?: string | undefined;
  kvNamespace?: string | undefined;
  /** The Worker proves with this key that it is the one just uploaded. */
  proofKey?: string;
  /** Wrangler sets the address under workers.dev at each deploy, so it must be told if that was turned off. */
  hasWorkersDev?: boolean;
}

/**
 * Gives wrangler's config for one deployment. It mirrors wrangler.toml, and a test keeps the two equal.
 * Whatever is left out stays as it is on Cloudflare: the custom domain, the variables and the KV namespace.
 */
export function wranglerConfig(deployment: Deployment, main: string): object {
  const { name, domain, location, kvNamespace, proofKey, hasWorkersDev = true } = deployment;
  return {
    name,
    main,
    compatibility_date: '2026-12-01',
    send_metrics: false,
    no_bundle: true,
    find_additional_modules: false,
    workers_dev: hasWorkersDev,
    preview_urls: false,
    keep_vars: true,
    vars: { KUBEDOH_LOCATION: location, KUBEDOH_DOMAIN: domain, KUBEDOH_PROOF_KEY: proofKey },
    kv_namespaces: [{ binding: 'SNAPSHOTS', id: kvNamespace }],
    durable_objects: {
      bindings: [{ name: 'REGISTRY', class_name: 'Registry' }],
      code_update_strategy: { mode: 'immediate' },
    },
    migrations: [{ tag: 'v1', new_sqlite_classes: ['Registry'] }],
    observability: { enabled: false },
  };
}

const ADMIN_SECRET = 'KUBEDOH_ADMIN_TOKEN';
const NO_SUCH_WORKER = /^Worker ".*" not found/;
const NOT_LOGGED_IN = /CLOUDFLARE_API_TOKEN|not logged in/i;
const NAMESPACE_EXISTS = /KV namespace.*already exists/is;
const LOGIN_REMEDY =
  'Run kubedoh deploy in a terminal to log in, or set CLOUDFLARE_API_TOKEN. ' +
  'If you have several accounts, set CLOUDFLARE_ACCOUNT_ID too';

const ENVIRONMENT = {
  WRANGLER_SEND_METRICS: 'false',
  WRANGLER_SEND_ERROR_REPORTS: 'false',
  // The banner looks for a newer wrangler over the network.
  WRANGLER_HIDE_BANNER: 'true',
  // The list of secrets is read from stdout, which any other level would empty or clutter.
  WRANGLER_LOG: 'log',
  // Its log file would otherwise hold the credentials that it is asked to print.
  WRANGLER_WRITE_LOGS: 'false',
  // These two would deploy under another name than the one that was given.
  CLOUDFLARE_ENV: undefined,
  WRANGLER_CI_OVERRIDE_NAME: undefined,
};

/** One line of the file in which wrangler reports to programs. */
interface OutputEntry {
  type: string;
  message?: string;
  targets?: string[];
}

interface Outcome {
  stdout: string;
  entries: OutputEntry[];
  /** This is set if wrangler failed. */
  error: string | undefined;
}

interface Existing {
  isDeployed: boolean;
  hasAdminToken: boolean;
}

/** Runs wrangler for one deployment, in a private folder, since the installed package may be read-only. */
export class Wrangler {
  readonly #folder = mkdtempSync(join(tmpdir(), 'kubedoh-deploy-'));
  readonly #name: string;

  constructor(deployment: Deployment) {
    this.#name = deployment.name;
    process.once('exit', () => rmSync(this.#folder, { recursive: true, force: true }));
    copyFileSync(new URL('./worker.js', import.meta.url), join(this.#folder, 'worker.js'));
    this.#write('wrangler.json', wranglerConfig(deployment, 'worker.js'));
  }

  /** Asks Cloudflare what is there. Any doubt is an error, since a wrong "nothing" would replace the admin token. */
  async existing(): Promise<Existing> {
    const listSecrets = (): Promise<Outcome> => this.#run(['secret', 'list', '--format', 'json'], 'pipe');
    let listing = await listSecrets();
    if (NOT_LOGGED_IN.test(listing.error ?? '') && canAsk()) {
      await this.#run(['login'], 'inherit');
      listing = await listSecrets();
    }
    if (NO_SUCH_WORKER.test(listing.error ?? '')) return { isDeployed: false, hasAdminToken: false };
    if (listing.error) throw new Failure(`nothing was deployed. Wrangler said: ${listing.error}\n${LOGIN_REMEDY}`);
    // Wrangler prints notices, such as that it uses a proxy, before the list.
    const secrets: { name: string }[] = JSON.parse(listing.stdout.slice(listing.stdout.search(/^\[/m)));
    return { isDeployed: true, hasAdminToken: secrets.some(({ name }) => name === ADMIN_SECRET) };
  }

  /** Gives the account and the credentials that wrangler uses. */
  async login(): Promise<Login> {
    const { CLOUDFLARE_API_TOKEN: givenToken } = process.env;
    const credentials = givenToken
      ? { token: givenToken }
      : await this.#json<Record<string, string>>(['auth', 'token']);
    const { token, key = '', email = '' }: Record<string, string> = credentials;
    const headers: Login['headers'] = token
      ? { authorization: `Bearer ${token}` }
      : { 'x-auth-key': key, 'x-auth-email': email };
    const given = process.env.CLOUDFLARE_ACCOUNT_ID;
    const { accounts } = given
      ? { accounts: [{ id: given }] }
      : await this.#json<{ accounts: { id: string }[] }>(['whoami']);
    const [account, ...others] = accounts;
    if (!account || others.length > 0) throw new Failure(`nothing was deployed. ${LOGIN_REMEDY}`);
    return { account: account.id, headers };
  }

  async #json<Result>(args: string[]): Promise<Result> {
    const { stdout, error } = await this.#run([...args, '--json'], 'pipe');
    if (error) throw new Failure(`nothing was deployed. Wrangler said: ${error}\n${LOGIN_REMEDY}`);
    return JSON.parse(stdout.slice(stdout.search(/^\{/m)));
  }

  async dryRun(): Promise<void> {
    const { error } = await this.#run(['deploy', '--dry-run'], 'inherit');
    if (error) throw new Failure(`wrangler's dry run failed: ${error}`);
  }

  /** Uploads the Worker, with a first admin token if one is given, and gives any URL under workers.dev. */
  async deploy(deployment: Deployment, adminToken: string | undefined): Promise<string | undefined> {
    this.#write('wrangler.json', wranglerConfig(deployment, 'worker.js'));
    const secrets = adminToken ? ['--secrets-file', this.#write('secrets.json', { [ADMIN_SECRET]: adminToken })] : [];
    const { error, entries } = await this.#run(['deploy', ...secrets], 'inherit');
    if (NAMESPACE_EXISTS.test(error ?? '')) {
      throw new Failure(
        `an earlier deploy left the KV namespace ${this.#name}-snapshots behind. To use it, with any names and tokens ` +
          "that it holds, add --kv-namespace and the id above. To start empty, delete it in Cloudflare's dashboard",
      );
    }
    if (error) throw new Failure('wrangler failed, as it says above. Put that right, and run the same command again');
    const done = entries.find(({ type }) => type === 'deploy');
    if (!done) throw new Failure('wrangler stopped before it had deployed the Worker: run the same command again');
    return done.targets?.find((target) => target.startsWith('https://'));
  }

  #write(name: string, value: object): string {
    const path = join(this.#folder, name);
    writeFileSync(path, JSON.stringify(value), { mode: 0o600 });
    return path;
  }

  /** With `inherit`, wrangler has the terminal. */
  async #run(args: string[], stdio: 'inherit' | 'pipe'): Promise<Outcome> {
    const program = fileURLToPath(new URL('bin/wrangler.js', import.meta.resolve('wrangler/package.json')));
    const outputFile = join(this.#folder, 'output.jsonl');
    writeFileSync(outputFile, '');
    const env = { ...process.env, ...ENVIRONMENT, WRANGLER_OUTPUT_FILE_PATH: outputFile };
    const child = spawn(process.execPath, [program, ...args, '--config', 'wrangler.json'], {
      cwd: this.#folder,
      env,
      stdio,
    });
    // An interrupted deploy must neither go on alone nor leave the token in the folder.
    const interrupt = (): void => {
      child.kill();
      process.exit(1);
    };
    process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
    const [[code], stdout, stderr] = await Promise.all([
      once(child, 'close'),
      child.stdout ? text(child.stdout) : '',
      child.stderr ? text(child.stderr) : '',
    ]);
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);

    const lines = readFileSync(outputFile, 'utf8').split('\n').filter(Boolean);
    const entries: OutputEntry[] = lines.map((line) => JSON.parse(line));
    const cause = entries.find(({ type }) => type === 'command-failed')?.message ?? stderr.trim();
    return { stdout, entries, error: code === 0 ? undefined : cause || `it exited with status ${code}` };
  }
}
