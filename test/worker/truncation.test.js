import * as dnsPacket from 'dns-packet';
import { expect, test } from 'vitest';
import { Rcode, Type } from '../../src/dns/codes.ts';
import { encodeReply } from '../../src/dns/encode-reply.ts';
import { parseQuery } from '../../src/dns/query.ts';
import { emptyReply } from '../../src/dns/reply.ts';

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
