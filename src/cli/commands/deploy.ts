import { type Command, Option } from 'commander';
import { z } from 'zod';
import { parseDuration } from '../../base/time.ts';
import { clusterDomain, duration, label, secureUrl } from '../../config/fields.ts';
import { deploy } from '../deploy/deploy.ts';
import { LOCATIONS } from '../deploy/wrangler.ts';
import { yesOption } from '../losses.ts';
import { checkedBy, command } from '../options.ts';

const DEFAULT_TIMEOUT = '5m';

const hostname = clusterDomain.regex(/^[-a-z0-9]+(\.[-a-z0-9]+)+$/, 'must be a hostname, such as dns.example.com');
const namespaceId = z.string().regex(/^[0-9a-f]{32}$/, "must be a KV namespace's id, which is 32 hex digits");
const timeoutMs = duration('1s', '1h').transform(parseDuration);

export function addDeploy(program: Command): void {
  command(
    program,
    'deploy',
    'Deploy the Worker to Cloudflare, or upgrade it, and check it. ' +
      'The first admin token is KUBEDOH_ADMIN_TOKEN, or else it makes one.',
    'kubedoh deploy --domain dns.example.com --location weur',
    'kubedoh deploy --name kubedoh-staging',
  )
    .option(
      '--name <name>',
      "the Worker's name; each name is a fleet of its own",
      checkedBy(label, '--name'),
      'kubedoh',
    )
    .option('--domain <host>', 'a custom domain, in a zone of your account', checkedBy(hostname, '--domain'))
    .addOption(new Option('--location <hint>', 'where the Registry is created').choices(LOCATIONS))
    .option('--kv-namespace <id>', 'use a KV namespace that exists', checkedBy(namespaceId, '--kv-namespace'))
    .option('--url <url>', 'check it at this URL (default: its own address)', checkedBy(secureUrl, '--url'))
    .option('--ca-file <file>', "a certificate to trust for the Worker's TLS (env KUBEDOH_CA_FILE)")
    .addOption(
      new Option('--timeout <duration>', 'how long to wait until it is ready')
        .argParser(checkedBy(timeoutMs, '--timeout'))
        .default(parseDuration(DEFAULT_TIMEOUT), DEFAULT_TIMEOUT),
    )
    .option('--dry-run', 'show what would be uploaded, with no login and no network')
    .addOption(yesOption())
    .action(deploy);
}
