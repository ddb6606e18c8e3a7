import type { Command } from 'commander';
import { z } from 'zod';
import { keepHeapSmall, stopSignal } from '../../node/process.ts';
import { createLog } from '../../node/terminal.ts';
import { checkedBy, command, withWorkerOptions, workerAccess } from '../options.ts';
import type { ProxyOptions } from './proxy.ts';
import { proxyConfigOf } from './proxy.ts';

const DEFAULT_RATE_LIMIT = '50';
const rateLimit = z.string().regex(/^\d{1,6}$/, 'must be a whole number of replies a second, or 0 for no limit');

async function nameserver(options: ProxyOptions & { replica: string; rateLimit: string }): Promise<void> {
  keepHeapSmall();
  const config = { ...(await proxyConfigOf(options)), replica: options.replica, rateLimit: Number(options.rateLimit) };
  const access = await workerAccess(options);
  const { runNameServer } = await import('../../nameserver/run.ts');
  await runNameServer({ config, access, log: createLog(), stop: stopSignal() });
}

export function addNameServer(program: Command): void {
  const subcommand = command(
    program,
    'nameserver',
    'Be an authoritative name server for the host zones that have a delegation.',
    'kubedoh nameserver --replica /var/lib/kubedoh --listen :53 --probe --fallback-from /etc/resolv.conf',
  )
    .requiredOption('--replica <dir>', "keep the copy of the fleet's data here (needs the role replica)")
    .requiredOption('--listen <host:port...>', 'where to answer, over UDP and TCP')
    .option('--cluster <id>', 'the cluster that the policy nearest prefers')
    .option('--probe [cidr...]', 'probe the addresses of names, or only those in these ranges')
    .option('--fallback <address...>', "resolvers, as IP[:PORT], for load balancers' hostnames; they serve no client")
    .option('--fallback-from <file>', 'take fallbacks from this resolv.conf')
    .option(
      '--rate-limit <count>',
      'identical UDP replies a second for one network, or 0 for no limit',
      checkedBy(rateLimit, '--rate-limit'),
      DEFAULT_RATE_LIMIT,
    )
    .option('--metrics <host:port>', 'serve /metrics, /healthz and /readyz over plain HTTP');
  withWorkerOptions(subcommand).action(nameserver);
}
