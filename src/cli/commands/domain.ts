import type { Command } from 'commander';
import { discoverDomains } from '../../exporter/domain.ts';
import { KubeClient } from '../../kube/client.ts';
import { type Connection, findConnection } from '../../kube/connection.ts';
import { plainLog } from '../../node/terminal.ts';
import { type DomainOptions, domainSourcesOf, withDomainOptions } from '../cluster-options.ts';
import { command, type OutputOption, outputOption } from '../options.ts';
import { print } from '../output.ts';

export function addDomain(program: Command): void {
  withDomainOptions(
    command(
      program,
      'domain',
      'Print the cluster domain that it discovers.',
      'kubedoh domain -o env > /shared/cluster.env',
    ),
  )
    .addOption(outputOption('env'))
    .action(async (options: DomainOptions & OutputOption) => {
      // The cluster is looked for only if no earlier source gives the domain.
      let connection: Connection | undefined;
      const configMap = async (name: string): Promise<unknown> => {
        connection ??= await findConnection(options);
        return connection && new KubeClient(connection, { attempts: 4 }).systemConfigMap(name);
      };
      const { domains, source } = await discoverDomains({ ...(await domainSourcesOf(options)), configMap }, plainLog());
      const prefix = options.output === 'env' ? 'CLUSTER_DOMAIN=' : '';
      print(options, { domain: domains[0], domains, source }, ({ domain }) => prefix + domain);
    });
}
