import { type Command, Option } from 'commander';
import type { z } from 'zod';
import { UsageError } from '../base/errors.ts';
import { validated } from '../config/config-file.ts';
import { webUrl } from '../config/fields.ts';
import { asUsageError, readText } from '../node/files.ts';
import { tell } from '../node/terminal.ts';
import { type WorkerAccess, WorkerClient } from '../node/worker-client.ts';

export interface OutputOption {
  output?: string;
}

/** Adds a subcommand. Each must have an example for its `--help`. */
export function command(
  parent: Command,
  usage: string,
  description: string,
  ...examples: [string, ...string[]]
): Command {
  const lines = examples.map((example) => `  ${example}`).join('\n');
  return parent.command(usage).description(description).addHelpText('after', `\nExample:\n${lines}`);
}

export function outputOption(...more: string[]): Option {
  return new Option('-o, --output <format>', 'print in this format').choices(['json', ...more]);
}

/** Makes an option parser that checks a value as the same field of a config file is checked. */
export function checkedBy<Value>(schema: z.ZodType<Value>, flag: string): (text: string) => Value {
  return (text) => validated(schema, text, flag);
}

export interface WorkerOptions {
  url?: string | undefined;
  tokenFile?: string | undefined;
  caFile?: string | undefined;
}

export function withWorkerOptions(command: Command): Command {
  return command
    .option('--url <url>', "the Worker's URL (env KUBEDOH_URL)")
    .option('--token-file <file>', 'a file that holds the token (or env KUBEDOH_TOKEN)')
    .option('--ca-file <file>', "a certificate to trust for the Worker's TLS (env KUBEDOH_CA_FILE)");
}

export function caFileOf({ caFile }: WorkerOptions): string | undefined {
  return caFile ?? (process.env.KUBEDOH_CA_FILE || undefined);
}

export function checkedToken(text: string, source: string): string {
  const token = text.trim();
  if (!/^[ -~]+$/.test(token)) throw new UsageError(`${source} must hold a token and nothing else, on one line`);
  return token;
}

export async function readCertificates(file: string): Promise<string> {
  const text = await readText(file).catch(asUsageError);
  if (!/-----BEGIN .*CERTIFICATE-----/.test(text)) throw new UsageError(`--ca-file: ${file} holds no PEM certificate`);
  return text;
}

function workerUrl(options: WorkerOptions, fromFile: WorkerOptions): URL {
  const given = options.url ?? (process.env.KUBEDOH_URL || fromFile.url);
  if (!given) {
    throw new UsageError("give the Worker's URL with --url or KUBEDOH_URL; kubedoh serve is at http://127.0.0.1:8787");
  }
  const url = new URL(validated(webUrl, given, options.url ? '--url' : 'KUBEDOH_URL'));
  if (url.username || url.password || url.search || url.hash || /\/dns-query(\/|$)/.test(url.pathname)) {
    throw new UsageError(`give the Worker's URL alone, as ${url.origin}, and the token in KUBEDOH_TOKEN`);
  }
  return url;
}

/** Flags override the environment, which overrides `fromFile`. */
export async function workerAccess(options: WorkerOptions, fromFile: WorkerOptions = {}): Promise<WorkerAccess> {
  const { KUBEDOH_TOKEN } = process.env;
  const url = workerUrl(options, fromFile);

  const tokenFile = options.tokenFile ?? (KUBEDOH_TOKEN ? undefined : fromFile.tokenFile);
  const readToken = async (): Promise<string | undefined> => {
    if (tokenFile) return checkedToken(await readText(tokenFile).catch(asUsageError), tokenFile);
    return KUBEDOH_TOKEN ? checkedToken(KUBEDOH_TOKEN, 'KUBEDOH_TOKEN') : undefined;
  };
  // The token is read at once, so that a bad one stops the command before any work is done.
  const firstToken = await readToken();
  // A pipe can be read only once.
  const isPipe = tokenFile === '-' || tokenFile?.startsWith('/dev/');
  const caFile = caFileOf(options) ?? fromFile.caFile;
  return {
    url: url.href,
    token: isPipe ? async () => firstToken : readToken,
    ca: caFile && (await readCertificates(caFile)),
  };
}

export async function workerClient(options: WorkerOptions): Promise<WorkerClient> {
  return new WorkerClient(await workerAccess(options));
}

/** A cluster may be named before its first push, so what may be a typo only gets a note. */
export async function noteIfUnknown(client: WorkerClient, cluster: string | undefined): Promise<void> {
  if (!cluster) return;
  const { clusters } = await client.call('clientInfo');
  const ids = clusters.map(({ id }) => id);
  if (ids.length > 0 && !ids.includes(cluster)) {
    tell(`note: no cluster ${cluster} has pushed yet; there are: ${ids.join(', ')}`);
  }
}
