export const Type = {
  A: 1,
  NS: 2,
  MD: 3,
  MF: 4,
  CNAME: 5,
  SOA: 6,
  MB: 7,
  MG: 8,
  MR: 9,
  PTR: 12,
  HINFO: 13,
  MINFO: 14,
  MX: 15,
  TXT: 16,
  RP: 17,
  AFSDB: 18,
  RT: 21,
  SIG: 24,
  PX: 26,
  AAAA: 28,
  NXT: 30,
  SRV: 33,
  NAPTR: 35,
  KX: 36,
  DNAME: 39,
  OPT: 41,
  DS: 43,
  SSHFP: 44,
  RRSIG: 46,
  NSEC: 47,
  DNSKEY: 48,
  TLSA: 52,
  SVCB: 64,
  HTTPS: 65,
  IXFR: 251,
  AXFR: 252,
  ANY: 255,
  CAA: 257,
} as const;

export const Class = { IN: 1, ANY: 255 } as const;

export const Rcode = { NOERROR: 0, FORMERR: 1, SERVFAIL: 2, NXDOMAIN: 3, NOTIMP: 4, REFUSED: 5, BADVERS: 16 } as const;

export const Flag = {
  QR: 0x8000,
  OPCODE: 0x7800,
  AA: 0x400,
  TC: 0x200,
  RD: 0x100,
  RA: 0x80,
  AD: 0x20,
  CD: 0x10,
} as const;

/** The DO bit, among the flags of an OPT record. */
export const DNSSEC_OK = 0x8000;

/** EDNS options. `VIA` is from the range for local use: it lists the resolvers that forwarded a query. */
export const Option = { PADDING: 12, EXTENDED_ERROR: 15, VIA: 65301 } as const;

/** Extended DNS errors (RFC 8914). */
export const Ede = {
  OTHER: 0,
  STALE_ANSWER: 3,
  NOT_READY: 14,
  PROHIBITED: 18,
  NOT_AUTHORITATIVE: 20,
  NOT_SUPPORTED: 21,
  NO_REACHABLE_AUTHORITY: 22,
  NETWORK_ERROR: 23,
} as const;

export const HEADER_BYTES = 12;
/** A question's last label is followed by the root's zero byte, the type and the class. */
export const QUESTION_TAIL_BYTES = 5;
export const OPTION_HEADER_BYTES = 4;
/** RFC 8467 advises padding a response to a multiple of this size. */
export const PADDING_BLOCK = 468;
/** The length field of DNS over TCP is 16 bits, and RFC 8484 keeps that limit. */
export const MAX_MESSAGE_BYTES = 65_535;
export const DNS_MESSAGE = 'application/dns-message';

export function rcodeName(rcode: number): string {
  return Object.entries(Rcode).find(([, code]) => code === rcode)?.[0] ?? `RCODE${rcode}`;
}
