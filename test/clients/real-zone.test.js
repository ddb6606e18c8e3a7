import { beforeAll, expect, test } from 'vitest';
import { casesIn } from '../support/answers.ts';
import { startBehindCoreDns } from '../support/coredns.ts';
import { dnsEndpoint, ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { freePort } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';

const REAL_ZONE = `
$ORIGIN example.org.
$TTL 300
@       SOA   ns admin 1 7200 1800 86400 60
@       NS    ns
@       A     198.51.100.1
@       MX    10 mail
@       HTTPS 1 . ipv4hint="198.51.100.1"
www     A     198.51.100.2
www     AAAA  2001:db8::2
www     TXT   "public"
blog    CNAME cdn
cdn     A     198.51.100.3
cdn     TXT   "from the cdn"
old     CNAME www
lb-1    A     198.51.100.11
lb-2    A     198.51.100.12
x.closed A    198.51.100.4
_acme-challenge.new.apps TXT "proof"
vm.apps  A     198.51.100.5
six.apps AAAA  2001:db8::6
*.pub    CNAME cdn
own.pub  A     198.51.100.6
proof    A     198.51.100.7
`;

const site = (name, host, ...balancer) => ingress(`app/${name}`, { [host]: [] }, { balancer });

describeWith(['coredns'], 'hostnames over a real zone', () => {
  let worker;

  beforeAll(async () => {
    const started = await startBehindCoreDns(REAL_ZONE);
    worker = started.worker;
    await worker.configure({
      upstreams: [started.upstream],
      hostZones: [{ domain: 'example.org' }, { domain: 'closed.example.org', unclaimed: 'refuse' }],
      records: [{ name: 'to-closed.example.org', type: 'CNAME', values: ['x.closed.example.org'] }],
    });
    await worker.push('one', [
      service('app/web', { ips: ['10.96.0.1'] }),
      site('apex', 'example.org', 'lb-1.example.org'),
      site('www', 'www.example.org', '192.0.2.1'),
      site('blog', 'blog.example.org', '192.0.2.2'),
      site('new', 'new.team.example.org', '192.0.2.3'),
      site('apps', '*.apps.example.org', '192.0.2.4'),
      site('pub', '*.pub.example.org', '192.0.2.7'),
      dnsEndpoint('app/proof', [['proof.example.org', 'TXT', ['ours']]]),
      site('single', 'single.example.org', 'lb-1.example.org'),
      site('pair', 'pair.example.org', 'lb-1.example.org', 'lb-2.example.org'),
      site('nested', 'nested.example.org', 'pair.example.org', '192.0.2.5'),
      site('circle', 'circle.example.org', 'circle.example.org', 'gone.example.org'),
      site('shut', 'shut.example.org', 'x.closed.example.org', 'gone.example.org'),
      site('inside', 'in.closed.example.org', '192.0.2.6'),
      dnsEndpoint('app/both', [
        ['both.example.org', 'CNAME', ['lb-2.example.org']],
        ['both.example.org', 'TXT', ['ours']],
      ]),
    ]);
  });

  test.for(
    casesIn(`
    a claim hides the public address  ; - ; www.example.org       ; A     ; NOERROR A 192.0.2.1
    in the other family too           ; - ; www.example.org       ; AAAA  ; NOERROR -
    other types are the real zone's   ; - ; www.example.org       ; TXT   ; NOERROR TXT public
    an unclaimed name goes upstream   ; - ; cdn.example.org       ; A     ; NOERROR A 198.51.100.3
    and may be denied there           ; - ; gone.example.org      ; A     ; NXDOMAIN -
    a public CNAME reaches our claim  ; - ; old.example.org       ; A     ; NOERROR A 192.0.2.1 | CNAME www.example.org
    no public CNAME at a claimed name ; - ; blog.example.org      ; TXT   ; NOERROR TXT from the cdn
    not even if asked for             ; - ; blog.example.org      ; CNAME ; NOERROR -
    nor if its target lacks the type  ; - ; blog.example.org      ; MX    ; NOERROR -
    a claimed name is never denied    ; - ; new.team.example.org  ; TXT   ; NOERROR -
    nor is its parent                 ; - ; team.example.org      ; A     ; NOERROR -
    ACME passes a wildcard            ; - ; _acme-challenge.new.apps.example.org ; TXT ; NOERROR TXT proof
    a real record beats a wildcard    ; - ; vm.apps.example.org   ; A     ; NOERROR A 198.51.100.5
    for both families at once         ; - ; six.apps.example.org  ; A     ; NOERROR -
    which answers where there is none ; - ; pr.apps.example.org   ; A     ; NOERROR A 192.0.2.4
    a published wildcard does not     ; - ; pr.pub.example.org    ; A     ; NOERROR A 192.0.2.7
    but a record beside it does       ; - ; own.pub.example.org   ; A     ; NOERROR A 198.51.100.6
    a text leaves the address alone   ; - ; proof.example.org     ; A     ; NOERROR A 198.51.100.7
    the apex is resolved              ; - ; example.org           ; A     ; NOERROR A 198.51.100.11
    and has no public address hints   ; - ; example.org           ; HTTPS ; NOERROR -
    but the real name servers         ; - ; example.org           ; NS    ; NOERROR NS ns.example.org
    one balancer is a CNAME           ; - ; single.example.org    ; A     ; NOERROR A 198.51.100.11 | CNAME lb-1.example.org
    two are merged                    ; - ; pair.example.org      ; A     ; NOERROR A 198.51.100.11 | A 198.51.100.12
    through another hostname too      ; - ; nested.example.org    ; A     ; NOERROR A 192.0.2.5 | A 198.51.100.11 | A 198.51.100.12
    but never through itself          ; - ; circle.example.org    ; A     ; NXDOMAIN -
    a refused balancer is a failure   ; - ; shut.example.org      ; A     ; SERVFAIL -
    no CNAME beside other records     ; - ; both.example.org      ; A     ; NOERROR A 198.51.100.12
    refuse never goes upstream        ; - ; x.closed.example.org  ; A     ; REFUSED -
    for other types neither           ; - ; in.closed.example.org ; TXT   ; REFUSED -
    a CNAME to it stands alone        ; - ; to-closed.example.org ; A     ; NOERROR CNAME x.closed.example.org
  `),
  )('$about', async ({ name, type, expected }) => {
    const { text, authorities } = await worker.ask(name, type);
    expect(text).toBe(expected);
    if (expected === 'NOERROR -') expect(authorities.map((record) => record.type)).toEqual(['SOA']);
  });

  test("the real zone's answers live no longer than kubedoh's own", async () => {
    const [found, denied] = [await worker.ask('cdn.example.org', 'TXT'), await worker.ask('soon.example.org')];
    expect([found.answers[0].ttl, denied.authorities[0].ttl]).toEqual([10, 5]);
  });

  test('mail for a claimed apex goes on working', async () => {
    const { answers } = await worker.ask('example.org', 'MX');
    expect(answers.map(({ data }) => data)).toEqual([{ preference: 10, exchange: 'mail.example.org' }]);
  });

  test('a wildcard answers if the real zone cannot be asked', async () => {
    await worker.configure({
      upstreams: [`http://127.0.0.1:${await freePort()}`],
      hostZones: [{ domain: 'example.org' }],
    });
    expect((await worker.ask('vm.apps.example.org')).text).toBe('NOERROR A 192.0.2.4');
  });
});
