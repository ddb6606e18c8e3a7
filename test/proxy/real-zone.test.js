import { beforeAll, describe, expect, test } from 'vitest';
import { casesIn } from '../support/answers.ts';
import { startBind } from '../support/bind.ts';
import { dnsEndpoint, ingress } from '../support/hostnames.ts';
import { alias, list } from '../support/objects.ts';
import { freePort, tempFile, until } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { startProxy } from '../support/proxy.ts';
import { startWorker } from '../support/worker.ts';

const HEADING = '$TTL 3600\n@ SOA ns.corp.example. admin 1 7200 1800 86400 900\n@ NS ns.corp.example.\n';
const CORP = `${HEADING}
@           A     203.0.113.1
@           MX    10 mail
@           TXT   "v=spf1 mx -all"
ns          A     203.0.113.53
mail        A     203.0.113.25
mail        AAAA  2001:db8::25
vpn         A     203.0.113.2
vpn         HTTPS 1 . alpn=h2
six         AAAA  2001:db8::6
webmail     CNAME mail
proof       A     203.0.113.3
_sip._tcp   SRV   0 0 5060 vpn
*.lab       A     203.0.113.4
*.lab       TXT   "lab"
shop        A     192.0.2.1
shop        AAAA  2001:db8::80
shop        MX    10 mail
*.apps      A     203.0.113.99
vm.apps     A     203.0.113.5
six.apps    AAAA  2001:db8::7
link.apps   CNAME vpn
ours.apps   A     192.0.2.9
alias.pr    A     203.0.113.80
db.pr       A     203.0.113.6
lb          A     203.0.113.80
`;
const SITE = `${HEADING}@ A 203.0.113.7\n@ MX 10 mail.corp.example.\n@ TXT "site"\n`;

const site = (name, host, address, options) =>
  ingress(`app/${name}`, { [host]: [] }, { balancer: [address], ...options });
const OBJECTS = [
  site('shop', 'shop.corp.example', '192.0.2.1', { tls: ['*.corp.example'] }),
  site('apps', '*.apps.corp.example', '192.0.2.9'),
  site('previews', '*.pr.corp.example', 'lb.corp.example'),
  site('apex', 'site.example', 'lb.corp.example'),
  ingress('sandbox/mail', { 'mail.corp.example': [] }),
  dnsEndpoint('app/proof', [['proof.corp.example', 'TXT', ['ours']]]),
  alias('app/vm', 'vm.apps.corp.example'),
];

const labels =
  '@ ns mail vpn six webmail _sip._tcp _tcp lab x.lab y.x.lab gone x.gone vm.apps six.apps link.apps db.pr';
const NOT_OURS = labels.split(' ').map((label) => (label === '@' ? 'corp.example' : `${label}.corp.example`));
const QUESTIONS = [
  ...NOT_OURS.flatMap((name) =>
    ['A', 'AAAA', 'CNAME', 'MX', 'TXT', 'NS', 'SOA', 'SRV', 'HTTPS'].map((type) => [name, type]),
  ),
  ...['A', 'AAAA', 'MX', 'HTTPS'].map((type) => ['proof.corp.example', type]),
  ...['MX', 'TXT', 'NS', 'SOA'].map((type) => ['site.example', type]),
  ['shop.corp.example', 'MX'],
];

/** Gives what a server answers to each question, apart from TTLs. */
async function answersOf(server) {
  const said = {};
  for (const [name, type] of QUESTIONS) {
    const { rcode, answers, authorities } = await server.ask(name, type);
    const records = [...answers, ...authorities.filter((record) => record.type === 'SOA')];
    said[`${name} ${type}`] = [rcode, ...records.map(({ ttl: _, ...record }) => JSON.stringify(record)).sort()];
  }
  return said;
}

describeWith(['named'], 'a real zone in BIND, behind the proxy', () => {
  let bind;
  let worker;
  let withoutKubedoh;
  let proxy;

  const textOf = async (name, type) => (await proxy.ask(name, type)).text;

  async function startWithOwnToken() {
    const { id, token } = await worker.api('POST', '/v1/tokens', { role: 'query' });
    return {
      ...(await startProxy(worker, ['--fallback', bind.address], { env: { KUBEDOH_TOKEN: token } })),
      tokenId: id,
    };
  }

  beforeAll(async () => {
    [bind, worker] = await Promise.all([startBind({ 'corp.example': CORP, 'site.example': SITE }), startWorker()]);
    withoutKubedoh = await answersOf(bind);
    const hostZones = [
      { domain: 'corp.example' },
      { domain: 'site.example', unclaimed: 'refuse', namespaces: ['app'] },
    ];
    await worker.configure({ hostZones, sharedTTL: 2, negativeTTL: 1 });
    const file = tempFile('east.json', list(OBJECTS));
    const { stderr } = await worker.cli([
      'export',
      '--cluster',
      'east',
      '--from-file',
      file,
      '--real-zone-resolver',
      bind.address,
    ]);
    expect(stderr).toMatch(/sandbox waits, because the real zone points mail.corp.example at 203.0.113.25/);
    proxy = await startWithOwnToken();
  });

  describe('while the Worker is up', () => {
    test('no answer differs for a name that kubedoh does not own', async () => {
      expect(await answersOf(proxy)).toEqual(withoutKubedoh);
    });

    test.for(
      casesIn(`
      a name that pointed at its claim     ; - ; shop.corp.example        ; AAAA  ; NOERROR -
      a claim of only a text               ; - ; proof.corp.example       ; TXT   ; NOERROR TXT ours
      a wildcard beats the real wildcard   ; - ; new.apps.corp.example    ; A     ; NOERROR A 192.0.2.9
      and a record that leads to it        ; - ; ours.apps.corp.example   ; A     ; NOERROR A 192.0.2.9
      or to its load balancer              ; - ; alias.pr.corp.example    ; A     ; NOERROR A 203.0.113.80 | CNAME lb.corp.example
      a record beats it behind a CNAME too ; - ; vm.app.svc.cluster.local ; A     ; NOERROR A 203.0.113.5 | CNAME vm.apps.corp.example
      the apex has addresses               ; - ; site.example             ; A     ; NOERROR A 203.0.113.80
      and no CNAME                         ; - ; site.example             ; CNAME ; NOERROR -
      of any family                        ; - ; site.example             ; AAAA  ; NOERROR -
    `),
    )('$about', async ({ name, type, expected }) => expect(await textOf(name, type)).toBe(expected));

    test("the real zone's answers live no longer than kubedoh's own", async () => {
      const [found, denied] = [await proxy.ask('z.lab.corp.example'), await proxy.ask('soon.corp.example')];
      expect([found.answers[0].ttl, denied.authorities[0].ttl]).toEqual([2, 1]);
    });

    test('with nothing to resolve it, a CNAME at the apex is a failure', async () => {
      const reply = await (await startProxy(worker)).ask('site.example');
      expect([reply.text, reply.errors]).toEqual(['SERVFAIL -', expect.stringContaining('--fallback')]);
    });
  });

  test('no answer differs while the Worker refuses the token, and a claimed name is not given away', async () => {
    const refused = await startWithOwnToken();
    expect((await refused.ask('new.apps.corp.example')).text).toBe('NOERROR A 192.0.2.9');
    await worker.api('DELETE', `/v1/tokens/${refused.tokenId}`);
    expect(await answersOf(refused)).toEqual(withoutKubedoh);
    await until(async () => (await refused.ask('new.apps.corp.example')).rcode === 'SERVFAIL', 'the answer to expire');
  });

  test('names allow lets the waiting claim in', async () => {
    const { code, stderr } = await worker.cli(['names', 'allow', 'typo.corp.example', 'MAIL.corp.example.']);
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/mail.corp.example is allowed for namespace sandbox.*typo/s),
    ]);
    expect((await worker.ask('mail.corp.example')).text).toBe('NOERROR A 192.0.2.1');
  });

  test('no answer differs while the Worker is down, and claimed names stay claimed', async () => {
    await worker.stop();
    await until(async () => (await proxy.ask('new.apps.corp.example')).errors.startsWith('3 '), 'a stale answer');
    expect(await answersOf(proxy)).toEqual(withoutKubedoh);
    expect([await textOf('new.apps.corp.example'), await textOf('shop.corp.example', 'HTTPS')]).toEqual([
      'NOERROR A 192.0.2.9',
      'SERVFAIL -',
    ]);
  });

  test('no answer differs if the Worker has never answered, and none lives over 30 s', async () => {
    const env = { ...worker.env, KUBEDOH_URL: `http://127.0.0.1:${await freePort()}` };
    const early = await startProxy({ env }, ['--fallback', bind.address], { ready: false });
    const [found, denied] = [await early.ask('vpn.corp.example'), await early.ask('gone.corp.example')];
    expect([found.answers[0].ttl, denied.authorities[0].ttl]).toEqual([30, 30]);
    expect(await answersOf(early)).toEqual(withoutKubedoh);
  });
});
