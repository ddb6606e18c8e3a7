import { beforeAll, describe, expect, test } from 'vitest';
import { casesIn } from '../support/answers.ts';
import { service } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

const record = (name, type, ...values) => ({ name, type, values });
const CONFIG = {
  hostZones: [
    { domain: 'corp.example' },
    { domain: 'Own.Example.', unclaimed: 'nxdomain' },
    { domain: 'inner.deep.own.example', unclaimed: 'refuse' },
  ],
  records: [
    { ...record('VM.corp.example.', 'A', '192.0.2.1', '192.0.2.2'), ttl: 60 },
    { ...record('vm.corp.example', 'AAAA', '2001:DB8:0::1'), ttl: 7 },
    record('db.corp.example', 'CNAME', 'db.rds.example.net.'),
    record('web.corp.example', 'CNAME', 'web.shop.svc.one.fleet.internal'),
    record('next.corp.example', 'CNAME', 'unclaimed.corp.example'),
    record('loop.corp.example', 'CNAME', 'loop.corp.example'),
    record('own.example', 'A', '192.0.2.3'),
    record('own.example', 'MX', '10 mail.example.net'),
    record('_pg._tcp.own.example', 'SRV', '10 5 5432 vm.corp.example.'),
    record('spf.own.example', 'TXT', 'v=spf1 -all', '"two" "a\\"b\\033"'),
    record('dkim.own.example', 'TXT', 'é'.repeat(300)),
    record('gone.own.example', 'CNAME', 'nothing.own.example'),
    record('*.deep.own.example', 'A', '192.0.2.4'),
  ],
};

let worker;

beforeAll(async () => {
  worker = await startWorker();
  await worker.configure(CONFIG);
  await worker.push('one', service('shop/web', { ips: ['10.96.0.1'] }), { domains: ['k8s.corp.example'] });
});

test.for(
  casesIn(`
  addresses                        ; - ; vm.corp.example          ; A     ; NOERROR A 192.0.2.1 | A 192.0.2.2
  in their one spelling            ; - ; Vm.Corp.Example          ; AAAA  ; NOERROR AAAA 2001:db8::1
  no address hints                 ; - ; vm.corp.example          ; HTTPS ; NOERROR -
  a type of the real zone          ; - ; vm.corp.example          ; MX    ; REFUSED -
  a CNAME that leaves              ; - ; db.corp.example          ; A     ; NOERROR CNAME db.rds.example.net
  for every type                   ; - ; db.corp.example          ; TXT   ; NOERROR CNAME db.rds.example.net
  a CNAME to a service             ; - ; web.corp.example         ; A     ; NOERROR A 10.96.0.1 | CNAME web.shop.svc.one.fleet.internal
  a CNAME to a refused name        ; - ; next.corp.example        ; A     ; NOERROR CNAME unclaimed.corp.example
  a loop                           ; - ; loop.corp.example        ; A     ; SERVFAIL -
  unclaimed with no upstream       ; - ; unclaimed.corp.example   ; A     ; REFUSED -
  the real zone's apex             ; - ; corp.example             ; SOA   ; REFUSED -
  our apex has addresses           ; - ; own.example              ; A     ; NOERROR A 192.0.2.3
  and an SOA                       ; - ; own.example              ; SOA   ; NOERROR SOA *
  and a name server                ; - ; own.example              ; NS    ; NOERROR NS ns.dns.own.example
  whose name exists                ; - ; ns.dns.own.example       ; A     ; NOERROR -
  a type that it lacks             ; - ; own.example              ; TXT   ; NOERROR -
  a name with only text            ; - ; spf.own.example          ; A     ; NOERROR -
  a parent                         ; - ; _tcp.own.example         ; SRV   ; NOERROR -
  unclaimed in our own zone        ; - ; nothing.own.example      ; A     ; NXDOMAIN -
  a CNAME to that                  ; - ; gone.own.example         ; A     ; NXDOMAIN CNAME nothing.own.example
  a wildcard                       ; - ; a.b.deep.own.example     ; A     ; NOERROR A 192.0.2.4
  not its parent                   ; - ; deep.own.example         ; A     ; NOERROR -
  not an underscore                ; - ; _acme.a.deep.own.example ; A     ; NXDOMAIN -
  not a nested zone                ; - ; a.inner.deep.own.example ; A     ; REFUSED -
  nor its apex                     ; - ; inner.deep.own.example   ; A     ; REFUSED -
  a cluster inside the zone        ; one ; web.shop.svc.k8s.corp.example ; A ; NOERROR A 10.96.0.1
  has only the names of Kubernetes ; one ; api.k8s.corp.example   ; A     ; REFUSED -
`),
)('$about', async ({ home, name, type, expected }) => {
  const reply = await worker.ask(name, type, { home });
  expect(reply.text).toBe(expected);
  if (reply.rcode === 'REFUSED') expect(reply.errors).toMatch(/^20 the name lies in the host zone /);
});

test('each type has its own TTL, which is sharedTTL by default', async () => {
  const ttlOf = async (name, type) => (await worker.ask(name, type)).answers[0].ttl;
  const { sharedTTL } = await worker.api('GET', '/v1/config');
  expect(await ttlOf('vm.corp.example', 'A')).toBe(60);
  expect(await ttlOf('vm.corp.example', 'AAAA')).toBe(7);
  expect(await ttlOf('own.example', 'MX')).toBe(sharedTTL);
});

test('values are read as in a zone file', async () => {
  const dataOf = async (name, type) => (await worker.ask(name, type)).answers.map(({ data }) => data);
  expect(await dataOf('own.example', 'MX')).toEqual([{ preference: 10, exchange: 'mail.example.net' }]);
  const srv = [{ priority: 10, weight: 5, port: 5432, target: 'vm.corp.example' }];
  expect(await dataOf('_pg._tcp.own.example', 'SRV')).toEqual(srv);
  expect(await dataOf('_pg._tcp.own.example', 'ANY')).toEqual(srv);
  const texts = (await dataOf('spf.own.example', 'TXT')).map((strings) => strings.map(String));
  expect(texts.sort()).toEqual([['two', 'a"b!'], ['v=spf1 -all']]);
});

test('a long text is split into strings of 255 bytes', async () => {
  const [{ data }] = (await worker.ask('dkim.own.example', 'TXT')).answers;
  expect(data.map(({ length }) => length)).toEqual([255, 255, 90]);
  expect(Buffer.concat(data).toString()).toBe('é'.repeat(300));
});

describe('a bad config is refused with its path, and changes nothing', () => {
  const zones = (...domains) => ({ hostZones: domains.map((domain) => ({ domain })) });
  const records = (...entries) => ({ ...zones('corp.example'), records: entries });

  test.for([
    [zones('a.fleet.internal'), /hostZones.0.*domain: overlaps fleet.internal/],
    [zones('local'), /overlaps cluster.local/],
    [zones('svc.clusterset.local'), /overlaps clusterset.local/],
    [zones('a.example', 'A.example.'), /hostZones.1.*listed twice/],
    [zones('k8s.corp.example'), /overlaps the names of cluster one/],
    [zones('shop.svc.k8s.corp.example'), /overlaps the names of cluster one/],
    [records(record('a.other.example', 'A', '192.0.2.1')), /records.0.*name: lies in no host zone/],
    [records(record('a b.corp.example', 'A', '192.0.2.1')), /records.0.*name: must be a hostname/],
    [records(record('a.corp.example', 'A', '192.0.2.1', '2001:db8::1')), /records.0.*values.1.*an IPv4 address/],
    [records(record('a.corp.example', 'CNAME', '192.0.2.1')), /values.0.*must be a name/],
    [records(record('a.corp.example', 'CNAME', 'a.example', 'b.example')), /a CNAME has one value/],
    [records(record('a.corp.example', 'MX', 'mail.example')), /a preference and a name/],
    [records(record('a.corp.example', 'SRV', '1 1 65536 a.example')), /a priority, weight, port and name/],
    [records(record('a.corp.example', 'TXT', '"unclosed')), /plain text or quoted strings/],
    [records(record('a.corp.example', 'TXT', 'x'.repeat(4097))), /at most 4096 bytes/],
    [records(record('a.corp.example', 'CNAME', 'b.example'), record('a.corp.example', 'TXT', 'x')), /the only record/],
  ])('%#: %s', async ([config, message]) => {
    await expect(worker.configure(config)).rejects.toThrow(message);
    expect((await worker.ask('own.example')).text).toBe('NOERROR A 192.0.2.3');
  });
});

test('a cluster cannot take a host zone for its domain', async () => {
  const push = worker.push('two', service('shop/web', { ips: ['10.96.0.2'] }), { domains: ['own.example'] });
  await expect(push).rejects.toThrow('own.example overlaps the host zone own.example');
});

test('256 zones and 5,000 records can be applied and kept in KV', async () => {
  const large = await startWorker();
  const nameOf = (at) => `virtual-machine-${at}.team-${at % 256}.corp.example`;
  await large.configure({
    hostZones: Array.from({ length: 256 }, (_, at) => ({ domain: `team-${at}.corp.example` })),
    records: Array.from({ length: 5000 }, (_, at) => record(nameOf(at), 'A', `10.0.${at >> 8}.${at & 255}`)),
  });
  expect((await large.ask(nameOf(4999))).text).toBe('NOERROR A 10.0.19.135');
  await large.checkpointed();
  await large.stop();
  const fromKv = await startWorker({ dataDir: large.dataDir, registryDown: true });
  expect((await fromKv.ask(nameOf(4999))).text).toBe('NOERROR A 10.0.19.135');
});
