// A name server in the simulated world: the real responder, authority and replica, with no socket.

import { Buffer } from 'node:buffer';
import { Rcode, Type } from '../../src/dns/codes.ts';
import { emptyReply } from '../../src/dns/reply.ts';
import { Authority } from '../../src/nameserver/authority.ts';
import { Outline } from '../../src/nameserver/outline.ts';
import { Responder } from '../../src/proxy/listen/responder.ts';
import { world } from '../registry/fresh-world.js';
import { queryBytes, readReply } from '../support/answers.ts';

export const ZONE = 'apps.example.com';
export const NAME_SERVERS = ['ns1.example.com', 'ns2.example.com'];

export function delegate({ hostZones = [], delegation, ...config } = {}) {
  const zone = { domain: ZONE, delegation: { nameServers: NAME_SERVERS, ...delegation } };
  return world.configure({ hostZones: [zone, ...hostZones], ...config });
}

/** `fallback` maps the hostnames that the fallback knows to their IPv4 addresses. */
export async function startNameServer({ near, fallback, limiter } = {}) {
  async function forward({ name, type }) {
    const records = (type === Type.A && fallback[name]) || [];
    const answers = records.map((address) => ({ name, type, ttl: 60, data: Uint8Array.from(address.split('.')) }));
    return { ...emptyReply(name in fallback ? Rcode.NOERROR : Rcode.NXDOMAIN), answers };
  }
  const outsider = { near, namesBelow: (view, name) => outline.namesBelow(view, name) };
  const follower = world.follower({ clients: { outsider }, forwardUnder: () => fallback && forward }).start();
  const outline = new Outline(follower.replica, world.clock);
  const responder = new Responder(new Authority(follower.replica, limiter));
  await world.clock.advance(2000);

  const send = (bytes, udpSource) =>
    world.clock.run(Promise.resolve(responder.respond(Buffer.from(bytes), udpSource, true)));
  async function ask(name, type = 'A') {
    const bytes = await send(queryBytes(name, type));
    return { ...readReply(bytes), bytes: Buffer.from(bytes) };
  }
  return { send, ask, text: async (...question) => (await ask(...question)).text };
}
