import { beforeAll, describe, expect, test } from 'vitest';
import { casesIn } from '../support/answers.ts';
import { node, service } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

let worker;

/** `P` stands for `<service>.ns.<federation>.svc`, so that the tables stay readable. */
async function check({ home, name, type, expected }) {
  const reply = await worker.ask(name, type, { home });
  const prefix = name.split('.').slice(0, 4).join('.');
  expect([reply.rcode, ...reply.chain].join(' ').replaceAll(`CNAME ${prefix}.`, '> P.')).toBe(expected);
}

beforeAll(async () => {
  worker = await startWorker();
  await worker.configure({
    federations: [
      { name: 'fed', domain: 'example.com' },
      { name: 'long', domain: 'example.net', target: 'zone-region', preferLocal: false },
    ],
  });
  const balanced = (name, ip, ready = true) =>
    service(`ns/${name}`, { ips: ['10.96.0.1'], balancer: [ip].flat(), endpoints: [`${ready ? '' : '!'}10.0.0.1`] });
  await worker.push('a', [
    [node('1', 'us', 'us-b'), node('2', 'us', 'us-b'), node('3', 'us', 'us-a')],
    [
      balanced('both', '192.0.2.1'),
      balanced('sick', '192.0.2.1', false),
      balanced('dead', '192.0.2.1', false),
      balanced('9lives', '192.0.2.1'),
    ],
    service('fed/pg', { endpoints: ['pg-0@10.1.0.1'] }),
    service('ns/private', { ips: ['10.96.0.9'], endpoints: ['10.1.0.9'] }),
  ]);
  await worker.push('b', [
    [node('1', 'us', 'us-d'), node('2', 'us', 'us-c')],
    [balanced('both', '192.0.2.2'), balanced('sick', '192.0.2.2'), balanced('dead', '192.0.2.2', false)],
    service('ns/pods', { ips: ['10.96.0.3'], endpoints: ['10.2.0.3', 'fd00:2::3'], exported: true }),
  ]);
  await worker.push(
    'c',
    [node('1', 'eu', 'eu-a'), balanced('far', ['192.0.2.3', '2001:db8::3']), balanced('both', '192.0.2.3')],
    { network: 'other' },
  );
  await worker.push('aks1', [node('1', 'East US', '0'), balanced('azure', '192.0.2.4')]);
  await worker.push('aks2', [node('1', 'westus', '0')]);
  await worker.push('bare', [node('1')]);
  await worker.push('regional', [node('1', 'eu')]);
  await worker.push('flagged', [node('1', 'eu', 'eu-a')], { zone: 'Rack_7' });
});

describe('the CNAME', () => {
  test.for(
    casesIn(`
    an unknown service stands alone  ; a        ; x.ns.fed.svc.cluster.local      ; A     ; NOERROR > P.us-b.example.com
    for every type                   ; a        ; x.ns.fed.svc.cluster.local      ; TXT   ; NOERROR > P.us-b.example.com
    a tie goes to the first zone     ; b        ; x.ns.fed.svc.cluster.local      ; A     ; NOERROR > P.us-c.example.com
    zone-region                      ; a        ; x.ns.long.svc.cluster.local     ; A     ; NOERROR > P.us-b.us.example.net
    a zone name in two regions       ; aks1     ; x.ns.fed.svc.cluster.local      ; A     ; NOERROR > P.0.east-us.example.com
    no place known                   ; bare     ; x.ns.long.svc.cluster.local     ; A     ; NOERROR > P.example.net
    only a region known              ; regional ; x.ns.long.svc.cluster.local     ; A     ; NOERROR > P.eu.example.net
    and in the short shape           ; regional ; x.ns.fed.svc.cluster.local      ; A     ; NOERROR > P.example.com
    a zone from a flag               ; flagged  ; x.ns.long.svc.cluster.local     ; A     ; NOERROR > P.rack-7.eu.example.net
    under the fleet domain           ; -        ; x.ns.fed.svc.c.fleet.internal   ; A     ; NOERROR > P.eu-a.example.com
    preferLocal                      ; a        ; both.ns.fed.svc.cluster.local   ; A     ; NOERROR CNAME both.ns.svc.cluster.local A 10.96.0.1
    a leading digit                  ; a        ; 9lives.ns.fed.svc.cluster.local ; CNAME ; NOERROR CNAME 9lives.ns.svc.cluster.local
    it stays in the zone asked       ; b        ; private.ns.fed.svc.a.fleet.internal ; A ; NOERROR CNAME private.ns.svc.a.fleet.internal A 10.96.0.9
    preferLocal off                  ; a        ; both.ns.long.svc.cluster.local  ; A     ; NOERROR > P.us-b.us.example.net A 192.0.2.1
    an unready local service         ; a        ; sick.ns.fed.svc.cluster.local   ; A     ; NOERROR > P.us-b.example.com > P.us.example.com A 192.0.2.2
    the whole chain                  ; a        ; far.ns.fed.svc.cluster.local    ; AAAA  ; NOERROR > P.us-b.example.com > P.us.example.com > P.example.com AAAA 2001:db8::3
    the literal name comes first     ; a        ; pg-0.pg.fed.svc.cluster.local   ; A     ; NOERROR A 10.1.0.1
    the federation has names below   ; b        ; fed.svc.cluster.local           ; A     ; NOERROR
    so has any namespace in it       ; b        ; any.fed.svc.cluster.local       ; A     ; NOERROR
    not an RFC 1123 label            ; a        ; _x.ns.fed.svc.cluster.local     ; A     ; NXDOMAIN
    too many labels                  ; a        ; y.x.ns.fed.svc.cluster.local    ; A     ; NXDOMAIN
    no such federation               ; a        ; x.ns.other.svc.cluster.local    ; A     ; NXDOMAIN`),
  )('$about', check);

  test('has the shared TTL', async () => {
    expect((await worker.ask('x.ns.fed.svc.cluster.local', 'A', { home: 'a' })).answers[0].ttl).toBe(10);
  });
});

describe('the targets', () => {
  test.for(
    casesIn(`
    a zone                         ; - ; both.ns.fed.svc.us-b.example.com      ; A    ; NOERROR A 192.0.2.1
    every zone that is spanned     ; - ; both.ns.fed.svc.us-a.example.com      ; A    ; NOERROR A 192.0.2.1
    both shapes, whatever target   ; - ; both.ns.fed.svc.us-d.us.example.com   ; A    ; NOERROR A 192.0.2.2
    the short shape too            ; - ; both.ns.long.svc.us-d.example.net     ; A    ; NOERROR A 192.0.2.2
    a region                       ; a ; both.ns.fed.svc.eu.example.com        ; A    ; NOERROR A 192.0.2.3
    a level lacks the family       ; - ; both.ns.fed.svc.us-b.example.com      ; AAAA ; NOERROR
    up from the long shape         ; - ; sick.ns.fed.svc.us-b.us.example.com   ; A    ; NOERROR > P.us.example.com A 192.0.2.2
    zones match within a region    ; - ; azure.ns.fed.svc.0.westus.example.com ; A    ; NOERROR > P.westus.example.com > P.example.com A 192.0.2.4
    an ambiguous zone goes global  ; - ; azure.ns.fed.svc.0.example.com        ; A    ; NOERROR > P.example.com A 192.0.2.4
    pods on the client's network   ; a ; pods.ns.fed.svc.example.com           ; AAAA ; NOERROR AAAA fd00:2::3
    pods even at home              ; b ; pods.ns.fed.svc.example.com           ; A    ; NOERROR A 10.2.0.3
    and the pods' port             ; a ; pods.ns.fed.svc.example.com           ; SRV  ; NOERROR SRV 8080 pods.ns.fed.svc.example.com
    out of reach                   ; c ; pods.ns.fed.svc.us-c.example.com      ; A    ; NOERROR > P.us.example.com > P.example.com
    a service that is not shared   ; - ; private.ns.fed.svc.example.com        ; A    ; REFUSED
    a zone that nobody spans       ; - ; both.ns.fed.svc.mars.example.com      ; A    ; REFUSED
    the rest of the domain         ; - ; www.example.com                       ; A    ; REFUSED`),
  )('$about', check);

  test('no policy applies', async () => {
    expect((await worker.ask('both.ns.fed.svc.example.com', 'A', { home: 'a' })).text).toBe(
      'NOERROR A 192.0.2.1 | A 192.0.2.2 | A 192.0.2.3',
    );
  });

  test('only the top level fails open', async () => {
    const reply = await worker.ask('dead.ns.fed.svc.us-b.example.com');
    expect(reply.chain.slice(0, 2)).toEqual([
      'CNAME dead.ns.fed.svc.us.example.com',
      'CNAME dead.ns.fed.svc.example.com',
    ]);
    expect(reply.chain.slice(2).sort()).toEqual(['A 192.0.2.1', 'A 192.0.2.2']);
    expect(reply.errors).toMatch(/failing open/);
  });

  test('a drained cluster prefers nothing local, and its own names still answer', async () => {
    await worker.api('POST', '/v1/clusters/a/drain');
    await check({
      home: 'a',
      name: 'both.ns.fed.svc.cluster.local',
      type: 'A',
      expected: 'NOERROR > P.us-b.example.com > P.us.example.com A 192.0.2.2',
    });
    await check({ home: 'a', name: 'both.ns.svc.cluster.local', type: 'A', expected: 'NOERROR A 10.96.0.1' });
  });
});
