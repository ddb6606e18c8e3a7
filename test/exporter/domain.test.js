import { expect, test } from 'vitest';
import { discoverDomains, domainsInCorefile, domainsInResolvConf } from '../../src/exporter/domain.ts';
import { cli, tempFile } from '../support/processes.ts';

test.for([
  ['search shop.svc.cluster.local svc.cluster.local cluster.local', ['cluster.local']],
  ['search corp.example shop.svc.k8s.acme. svc.k8s.acme. K8S.acme. ec2.internal # note', ['k8s.acme']],
  ['search svc.svc.a.b svc.a.b a.b', ['a.b']],
  ['search old.svc.x svc.x x\r\nnameserver 10.96.0.10\r\nsearch new.svc.y svc.y y\r\n', ['y']],
  ['search svc.corp.example corp.example', []],
  ['# search shop.svc.x svc.x x', []],
])('resolv.conf: %j', ([text, domains]) => expect(domainsInResolvConf(text)).toEqual(domains));

test.for([
  [
    '.:53 {\n kubernetes a.local b.example. in-addr.arpa ip6.arpa 10.0.0.0/8 {\n  pods insecure\n }\n}',
    ['a.local', 'b.example'],
  ],
  ['.:53 {\n # kubernetes old.local\n errors\n}\ndns://own.local:53 {\n kubernetes\n}', ['own.local']],
  ['.:53 {\n kubernetes cluster.local clusterset.local\n hosts {\n  kubernetes other.local\n }\n}', ['cluster.local']],
  ['.:53 {\n kubernetes {$DOMAIN}\n}', []],
  ['far.local {\n kubernetes {\n  endpoint https://192.0.2.1\n }\n}\n. {\n kubernetes own.local\n}', ['own.local']],
  ['far.local { kubernetes far.local { kubeconfig /far } }\r\n. { kubernetes own.local }', ['own.local']],
  ['. {\n kubernetes own.local {\n  endpoint_pod_names\n  # kubeconfig /old\n }\n}', ['own.local']],
  ['. {\n kubernetes own.local\n etcd {\n  endpoint http://192.0.2.1\n }\n}', ['own.local']],
])('Corefile: %j', ([text, domains]) => expect(domainsInCorefile(text)).toEqual(domains));

test('a source that fails for a passing reason is not passed over', async () => {
  await expect(discoverDomains({ configMap: () => Promise.reject(new Error('timeout')) }, {})).rejects.toThrow(
    'timeout',
  );
});

test('kubedoh domain takes the flag, then the variable, then resolv.conf, and warns of the default', async () => {
  const resolvConf = [
    '--resolv-conf',
    tempFile('resolv.conf', 'search a.svc.third.local svc.third.local third.local\n'),
  ];
  const env = { CLUSTER_DOMAIN: 'Second.local.' };
  expect((await cli(['domain', ...resolvConf, '--domain', 'first.local'], { env })).stdout).toBe('first.local\n');
  expect((await cli(['domain', ...resolvConf], { env })).stdout).toBe('second.local\n');
  expect((await cli(['domain', ...resolvConf, '-o', 'env'])).stdout).toBe('CLUSTER_DOMAIN=third.local\n');
  expect(await cli(['domain'])).toMatchObject({
    code: 0,
    stdout: 'cluster.local\n',
    stderr: expect.stringContaining('is assumed'),
  });
});
