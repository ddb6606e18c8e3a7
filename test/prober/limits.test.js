import { describe, expect, test } from 'vitest';
import { intervalsOf } from '../../src/prober/budget.ts';
import { Coverage } from '../../src/prober/coverage.ts';
import { useFreshWorld, web, world } from '../registry/fresh-world.js';
import { ingress } from '../support/hostnames.ts';
import { answer, configure, pass, startReplica } from './fleet.js';

const range = (count) => Array.from({ length: count }, (_, at) => at);

describe('coverage', () => {
  const EVERYTHING = new Coverage(['0.0.0.0/0', '::/0', '169.254.0.0/16', 'fe80::/10', '100.100.100.200/32']);

  test.for([
    ...['169.254.169.254', '169.254.0.1', '224.0.0.251', '255.255.255.255', '0.0.0.0', '0.1.2.3'],
    ...['100.100.100.200', '168.63.129.16', '192.0.0.192', 'fd00:ec2::254', 'FD00:EC2:0:0:0:0:0:254', 'fd20:ce::254'],
    ...['::', 'fe80::1', 'fe80::1%eth0', 'ff02::1', '::ffff:169.254.169.254', '::ffff:a9fe:a9fe', '::a9fe:a9fe'],
    ...['64:ff9b::a9fe:a9fe', '64:ff9b:1::a9fe:a9fe', '2002:a9fe:a9fe::1', '::ffff:0:a9fe:a9fe', '::ffff:0.0.0.0'],
    ...['2852039166', '0xa9fea9fe', '0251.0376.0251.0376', '169.254.43518'],
    ...['127.0.0.1', '127.1', '::1', '::ffff:127.0.0.1', '64:ff9b::7f00:1'],
  ])('%s is not dialled, whatever wide ranges are given', (address) => {
    expect([new Coverage().allows(address), EVERYTHING.allows(address)]).toEqual([false, false]);
  });

  test.for([
    ['127.0.0.1', '127.0.0.0/8', true],
    ['127.0.0.1', '127.0.0.1/32', true],
    ['127.0.0.1', '127.0.0.0/7', false],
    ['127.0.0.2', '127.0.0.1/32', false],
    ['::1', '::1/128', true],
    ['::1', '::1/64', false],
    ['10.1.2.3', '10.0.0.0/8', true],
    ['192.0.2.1', '10.0.0.0/8', false],
    ['2001:db8::1', '2001:db8::/32', true],
  ])('%s under --probe %s: %s', ([address, cidr, isAllowed]) => {
    expect(new Coverage([cidr]).allows(address)).toBe(isAllowed);
  });
});

describe('the budget', () => {
  const demand = (address, host, fields) => ({
    probe: `${address} http:80/ ${host}`,
    payer: 'shop',
    isInUse: true,
    isOwn: false,
    ...fields,
  });
  const rateOf = (intervals) => [...intervals.values()].reduce((sum, ms) => sum + 1000 / ms, 0);

  test('with 100 clusters of two replicas, a load balancer gets at most 120 probes a second, however many it has', () => {
    const rateFrom = (isOwn) =>
      rateOf(
        intervalsOf(
          range(500).map((at) => demand('192.0.2.1', at, { isOwn })),
          100,
        ),
      );
    expect(198 * rateFrom(false) + 2 * rateFrom(true)).toBeCloseTo(119, 0);
  });

  test("a namespace with thousands of probes does not slow another's", () => {
    const flood = range(4000).map((at) => demand(`10.0.0.${at % 100}`, at, { payer: 'noisy' }));
    const quiet = demand('10.0.0.1', 'quiet');
    const intervals = intervalsOf([...flood, quiet], 3);
    expect([intervals.get(quiet.probe), Math.round(rateOf(intervals))]).toEqual([2000, 100]);
  });

  test('the addresses in use come first, and the others are not starved', () => {
    const demands = range(1150).map((at) => demand(`address-${at}`, '', { isInUse: at < 150 }));
    expect([...new Set(intervalsOf(demands, 3).values())]).toEqual([2000, 40_000]);
  });

  describe('in a replica', () => {
    useFreshWorld();

    test('a name that a client asks for is probed every 2 s, and the address gets no more than its allowance', async () => {
      await configure();
      const hosts = Object.fromEntries(range(100).map((at) => [`n${at}.corp.example`, ['web']]));
      await world.push('east', [
        web([]),
        ingress('shop/site', hosts, { annotations: { 'kubedoh/probe': 'http:80/' } }),
      ]);
      const replica = await startReplica('east');
      await pass(3);
      await answer(replica, 'n7.corp.example');
      await pass(3);
      world.network.dead.add('192.0.2.1');
      world.network.dialled.length = 0;
      await pass(200);
      const { dialled } = world.network;
      expect(dialled.filter(({ host }) => host === 'n7.corp.example').length).toBeCloseTo(100, -0.5);
      expect(dialled.length / 200).toBeCloseTo(10, 0);
    });
  });
});
