import { z } from 'zod';
import { parseSubnet } from '../dns/subnets.ts';
import { parseListenAddress } from './exporter.ts';
import { API_VERSION, clusterId, serverAddress, webUrl } from './fields.ts';

export const MAX_FALLBACKS = 8;

const path = z.string().min(1, 'must be a path, and not empty').max(4096);
const hostAndPort = z.string().refine(parseListenAddress, 'must be HOST:PORT, such as 127.0.0.1:5300 or [::1]:5300');
const subnet = z.string().refine(parseSubnet, 'must be a CIDR, such as 10.0.0.0/8 or fd00::/8');

export const proxyConfig = z.strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal('ProxyConfiguration'),
  url: webUrl.optional().describe("The Worker's URL."),
  tokenFile: path.optional().describe('A file that holds the token. A new token in it is picked up.'),
  caFile: path.optional().describe("A certificate to trust for the Worker's TLS."),
  cluster: clusterId.optional().describe("The home cluster; by default, the token's."),
  listen: z
    .union([hostAndPort, z.array(hostAndPort).min(1).max(16)], 'must be HOST:PORT, or a list of up to 16')
    .optional()
    .describe('Where to answer, over UDP and TCP; by default, port 5300 of loopback.'),
  fallback: z
    .array(serverAddress)
    .max(MAX_FALLBACKS)
    .default([])
    .describe("Resolvers for names outside kubedoh's zones."),
  fallbackFrom: path.optional().describe('A resolv.conf whose name servers are added to fallback.'),
  allow: z
    .array(subnet)
    .min(1)
    .max(1024)
    .optional()
    .describe('Who may ask; by default, loopback, private addresses and the machine itself.'),
  replica: path.optional().describe("A folder for a copy of the fleet's data, from which names are answered."),
  probe: z
    .union([z.boolean(), z.array(subnet).min(1).max(1024)], 'must be true, false or a list of CIDRs')
    .optional()
    .describe('Whether a replica probes the addresses of names, or the only ranges that it probes.'),
  metrics: hostAndPort.optional().describe('Where to serve health checks and metrics, over plain HTTP.'),
});

export type ProxyConfig = z.output<typeof proxyConfig>;
