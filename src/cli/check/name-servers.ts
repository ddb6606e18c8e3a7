// Asks each name server of each delegated zone, and compares what it says with what the Worker would.

import { randomBytes } from 'node:crypto';
import { ADDRCONFIG } from 'node:dns';
import { lookup } from 'node:dns/promises';
import type { Explanation } from '../../api/reports.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { unique } from '../../base/lists.ts';
import { sleep, systemClock } from '../../base/time.ts';
import { glueAmong } from '../../config/host-fields.ts';
import type { ResolverConfig } from '../../config/resolver.ts';
import { isHostname } from '../../dns/address.ts';
import { rcodeName, Type } from '../../dns/codes.ts';
import { isWithin, tidyDomain } from '../../dns/name.ts';
import { recordText } from '../../dns/record-layouts.ts';
import type { Reply } from '../../dns/reply.ts';
import type { ServerAddress } from '../../node/plain-dns.ts';
import { exchangeOverTcp, exchangePlain } from '../../node/plain-dns.ts';
import type { WorkerClient } from '../../node/worker-client.ts';
import { allNames } from '../commands/names.ts';
import type { Finding } from './findings.ts';
import { attempt, failure, warning } from './findings.ts';

const DNS_PORT = 53;
const TIMEOUT_MS = 3000;
const NAMES_COMPARED = 5;
/** A name server that polls has had time to follow a change after this many tries, a second apart. */
const TRIES_FOR_SERIAL = 6;

const REMEDY = 'Check that port 53 reaches kubedoh nameserver there, over UDP and TCP, and read its log.';

interface Expected {
  zone: string;
  nameServers: string[];
  serial: number;
  answers: Explanation[];
}

function textsOf({ answers }: Reply, type: number): string[] {
  const ofType = answers.filter((record) => record.type === type);
  return ofType.map(({ data }) => recordText({ type, data: data as Uint8Array }).toLowerCase());
}

function serialIn(soa: string | undefined): number {
  return Number(soa?.split(' ')[2]);
}

async function expectedOf(client: WorkerClient, zone: string, nameServers: string[]): Promise<Expected> {
  const explain = (name: string, type: string): Promise<Explanation> =>
    client.call('explain', { name, type, view: 'public' });
  const listed = (await allNames(client, { search: zone }))
    .map(({ name }) => name)
    .filter((name) => isWithin(name, zone));
  const names = [...listed.sort().slice(0, NAMES_COMPARED), `_check-${randomBytes(4).toString('hex')}.${zone}`];
  const answers = await Promise.all(names.map((name) => explain(name, 'A')));
  return { zone, nameServers, answers, serial: serialIn((await explain(zone, 'SOA')).answers[0]?.data) };
}

/** Draws and probes may rightly lead to another cluster than the Worker's choice, so any address on offer will do. */
function differenceFrom({ name, status, steps }: Explanation, reply: Reply): string | undefined {
  if (rcodeName(reply.rcode) !== status) return `${name} is ${rcodeName(reply.rcode)}, and at the Worker ${status}`;

  const candidates = steps.flatMap((step) => step.candidates);
  const offered = candidates.flatMap(({ addresses }) => addresses);
  if (offered.some(isHostname) || candidates.some(({ addresses, addressCount }) => addresses.length < addressCount))
    return undefined;
  const stranger = textsOf(reply, Type.A).find((address) => !offered.includes(address));
  return stranger && `${name} has the address ${stranger}, which no cluster offers`;
}

async function checkServer(server: ServerAddress, { zone, nameServers, serial, answers }: Expected): Promise<string> {
  const ask = (name: string, type: number, exchange = exchangePlain): Promise<Reply> =>
    exchange(server, { name: tidyDomain(name), type }, AbortSignal.timeout(TIMEOUT_MS)).catch((error) => {
      throw new Failure(`asked for ${name} over ${exchange === exchangePlain ? 'UDP' : 'TCP'}, it ${messageOf(error)}`);
    });

  let theirSerial = 0;
  for (let tries = 1; !(theirSerial >= serial); tries++) {
    if (tries > TRIES_FOR_SERIAL) throw new Failure(`its serial is ${theirSerial}, and the Worker's is ${serial}`);
    if (tries > 1) await sleep(systemClock, 1000);
    theirSerial = serialIn(textsOf(await ask(zone, Type.SOA), Type.SOA)[0]);
  }

  const theirServers = textsOf(await ask(zone, Type.NS, exchangeOverTcp), Type.NS)
    .map(tidyDomain)
    .sort();
  if (theirServers.join() !== nameServers.toSorted().join()) {
    throw new Failure(
      `its NS records are ${theirServers.join(', ') || 'missing'}, and the config's are ${nameServers.join(', ')}`,
    );
  }
  for (const expected of answers) {
    // The Worker may be unable to resolve a load balancer's hostname, or to see that a parent has only private names.
    const isComparable = expected.status === 'NXDOMAIN' || expected.answers.length > 0;
    const difference = isComparable && differenceFrom(expected, await ask(expected.name, Type.A));
    if (difference) throw new Failure(difference);
  }
  return `${server.address} has ${zone} at serial ${theirSerial}, and agrees with the Worker`;
}

async function addressesOf(name: string, { records }: ResolverConfig): Promise<string[]> {
  const glue = glueAmong(records.filter((record) => record.name === name));
  if (glue.length > 0) return glue;
  // Only the families that this machine has an address in are looked up.
  const found = await lookup(name, { all: true, hints: ADDRCONFIG }).catch(() => []);
  return unique(found.map(({ address }) => address));
}

async function checkNamed(name: string, config: ResolverConfig, expected: Expected): Promise<Finding[]> {
  const check = `name server ${name}`;
  const addresses = await addressesOf(name, config);
  if (addresses.length === 0) return [failure(check, 'it has no address', 'Give it an A record at your DNS provider.')];
  return Promise.all(
    addresses.map((address) =>
      attempt(check, REMEDY, () =>
        checkServer({ address, port: DNS_PORT }, expected).catch((error) => {
          throw new Failure(`at ${address}, ${messageOf(error)}`);
        }),
      ),
    ),
  );
}

export async function* checkNameServers(client: WorkerClient): AsyncGenerator<Finding> {
  const config = await client.call('getConfig');
  for (const { domain, delegation } of config.hostZones) {
    if (!delegation) continue;
    const { nameServers } = delegation;
    const expected = await expectedOf(client, domain, nameServers);
    yield* (await Promise.all(nameServers.map((name) => checkNamed(name, config, expected)))).flat();
    if (nameServers.length === 1) {
      yield warning(
        `zone ${domain}`,
        'it has one name server, and is lost with that',
        'Run a second in another place.',
      );
    }
  }
}
