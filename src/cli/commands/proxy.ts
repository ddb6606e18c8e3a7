import type { Command } from 'commander';
import { UsageError } from '../../base/errors.ts';
import { validated } from '../../config/config-file.ts';
import { API_VERSION } from '../../config/fields.ts';
import { type ProxyConfig, proxyConfig } from '../../config/proxy.ts';
import { readConfigOfKind } from '../../node/files.ts';
import { keepHeapSmall, stopSignal } from '../../node/process.ts';
import { createLog } from '../../node/terminal.ts';
import { splitList } from '../cluster-options.ts';
import { command, type WorkerOptions, withWorkerOptions, workerAccess } from '../options.ts';

export interface ProxyOptions extends WorkerOptions {
  config?: string;
  listen?: string[];
  cluster?: string;
  fallback?: string[];
  fallbackFrom?: string;
  allow?: string[];
  metrics?: string;
  replica?: string;
  probe?: true | string[];
}

/** Flags override the file. */
export async function proxyConfigOf(options: ProxyOptions): Promise<ProxyConfig> {
  const config: Record<string, unknown> = options.config
    ? { ...(await readConfigOfKind([options.config], 'ProxyConfiguration')) }
    : { apiVersion: API_VERSION, kind: 'ProxyConfiguration' };
  const flags = [
    ['listen', '--listen', splitList(options.listen)],
    ['cluster', '--cluster', options.cluster],
    ['fallback', '--fallback', splitList(options.fallback)],
    ['fallbackFrom', '--fallback-from', options.fallbackFrom],
    ['allow', '--allow', splitList(options.allow)],
    ['replica', '--replica', options.replica],
    ['probe', '--probe', options.probe === true || splitList(options.probe)],
    ['metrics', '--metrics', options.metrics],
  ] as const;
  for (const [field, flag, value] of flags) {
    if (value !== undefined) config[field] = validated<unknown>(proxyConfig.shape[field], value, flag);
  }
  if (config.probe && !config.replica) throw new UsageError('--probe needs a replica: add --replica DIR');
  return proxyConfig.parse(config);
}

async function proxy(options: ProxyOptions): Promise<void> {
  keepHeapSmall();
  const config = await proxyConfigOf(options);
  const access = await workerAccess(options, config);
  const { runProxy } = await import('../../proxy/run.ts');
  await runProxy({ config, access, log: createLog(), stop: stopSignal() });
}

export function addProxy(program: Command): void {
  const subcommand = command(
    program,
    'proxy',
    'Answer plain DNS, over UDP and TCP, from a copy of the fleet or by asking the Worker.',
    'kubedoh proxy --cluster east --replica /var/lib/kubedoh',
    'kubedoh proxy --listen 127.0.0.1:5300 --fallback 10.0.0.2 --metrics 127.0.0.1:9153',
  )
    .option('--listen <host:port...>', 'where to answer (default: 127.0.0.1:5300 and [::1]:5300)')
    .option('--cluster <id>', "the home cluster (default: the token's)")
    .option('--replica <dir>', "answer from a copy of the fleet's data, kept here (needs the role replica)")
    .option('--probe [cidr...]', 'probe the addresses of names, or only those in these ranges')
    .option('--fallback <address...>', "resolvers, as IP[:PORT], for names outside kubedoh's zones")
    .option('--fallback-from <file>', 'take fallbacks from this resolv.conf')
    .option('--allow <cidr...>', 'who may ask (default: loopback, private addresses and this machine)')
    .option('--metrics <host:port>', 'serve /metrics, /healthz and /readyz over plain HTTP')
    .option('--config <file>', 'a ProxyConfiguration; flags override it');
  withWorkerOptions(subcommand).action(proxy);
}
