import * as dnsPacket from 'dns-packet';
import { expect, test } from 'vitest';
import { Rcode, Type } from '../../src/dns/codes.ts';
import { encodeReply } from '../../src/dns/encode-reply.ts';
import { parseQuery } from '../../src/dns/query.ts';
import { emptyReply } from '../../src/dns/reply.ts';
import { seededRandom } from '../support/objects.ts';

const name = 'many.example';

// The header and the question take 30 bytes, and each address 16.
test.for([
  ['the default', undefined, 173, false],
  ['512 bytes', { messageBytes: 512 }, 30, true],
  ['512 bytes, where some addresses will do', { messageBytes: 512, addressReplyBytes: 2808 }, 30, false],
  ['the largest message', { messageBytes: 65_535 }, 4094, true],
])('5,000 addresses under a limit of %s', ([, limits, count, truncated]) => {
  const query = parseQuery(dnsPacket.encode({ questions: [{ name, type: 'A' }] }));
  const rrset = Array.from({ length: 5000 }, (_, at) => ({
    name,
    type: Type.A,
    ttl: 5,
    data: `10.0.${at >> 8}.${at & 255}`,
  }));
  const message = encodeReply(query, { ...emptyReply(Rcode.NOERROR), rrset }, false, limits);
  const { answers, flag_tc } = dnsPacket.decode(Buffer.from(message));
  expect([answers.length, flag_tc]).toEqual([count, truncated]);
});

test('every reply, at every size, parses with an independent parser, and has only the records that it was given', () => {
  const query = parseQuery(dnsPacket.encode({ questions: [{ name, type: 'A' }] }));
  for (let seed = 1; seed <= 40; seed++) {
    const random = seededRandom(seed);
    const label = () => random.pick(['a', 'bb', 'c'.repeat(20), 'd'.repeat(50)]) + random.below(3);
    const anyName = () => [...Array.from({ length: 1 + random.below(4) }, label), 'example'].join('.');
    const chain = [name, ...Array.from({ length: random.below(10) }, anyName)];
    const record = (owner, type, data) => ({ name: owner, type: Type[type], ttl: 5, data });
    const reply = {
      ...emptyReply(Rcode.NOERROR),
      answers: chain.slice(1).map((target, at) => record(chain[at], 'CNAME', target)),
      rrset: [1, 2, 3].map((host) => record(chain.at(-1), 'A', `10.0.0.${host}`)),
      additional: [anyName(), chain.at(-1), anyName()].map((owner) => record(owner, 'A', '10.0.1.1')),
    };
    const given = [...reply.answers, ...reply.rrset, ...reply.additional].map((each) => `${each.name} ${each.data}`);
    for (let messageBytes = 40; messageBytes <= 1232; messageBytes += 13) {
      const message = encodeReply(query, reply, false, { messageBytes });
      const { answers, additionals } = dnsPacket.decode(Buffer.from(message));
      const strays = [...answers, ...additionals].filter((each) => !given.includes(`${each.name} ${each.data}`));
      expect([strays, message.length <= messageBytes], `seed ${seed}, ${messageBytes} bytes`).toEqual([[], true]);
    }
  }
});
