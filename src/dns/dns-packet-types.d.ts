// dns-packet's published types leave out its table of types and its codecs for record data.
declare module 'dns-packet/types.js' {
  const types: { toString(type: number): string; toType(name: string): number };
  export default types;
}

declare module 'dns-packet/index.js' {
  /** On the wire, a codec's data begins with its own 16-bit length. */
  export interface Codec<Written, Read = Written> {
    encode(data: Written, target: Uint8Array, offset: number): void;
    encodingLength(data: Written): number;
    decode(source: Uint8Array): Read;
  }

  const codecs: {
    a: Codec<string>;
    aaaa: Codec<string>;
    txt: Codec<string, Uint8Array[]>;
    ds: Codec<{ keyTag: number; algorithm: number; digestType: number; digest: Uint8Array }>;
    tlsa: Codec<{ usage: number; selector: number; matchingType: number; certificate: Uint8Array }>;
  };
  export default codecs;
}
