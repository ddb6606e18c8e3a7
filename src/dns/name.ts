/**
 * A name is a lower-case string with no final dot; the root is ''. A byte that is a dot, a backslash or not
 * printable is written `\DDD`, so splitting on dots always gives the labels.
 */

/** RFC 1035, 2.3.4. On the wire that is 255 bytes. */
export const MAX_NAME_LENGTH = 253;
export const MAX_LABEL_LENGTH = 63;

export const LABEL_PATTERN = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

/** How each byte of a label is written. */
export const BYTE_TEXT: readonly string[] = Array.from({ length: 256 }, (_, byte) =>
  byte <= 0x20 || byte >= 0x7f || byte === 0x2e || byte === 0x5c
    ? `\\${String(byte).padStart(3, '0')}`
    : String.fromCharCode(byte).toLowerCase(),
);

/** An RFC 1123 label, as Kubernetes asks of most names. */
export function isLabel(text: string): boolean {
  return LABEL_PATTERN.test(text);
}

export function isDomain(text: string): boolean {
  return text.length <= MAX_NAME_LENGTH && text.split('.').every(isLabel);
}

/** Lower-cases a domain as people type it, and drops its final dot. */
export function tidyDomain(text: string): string {
  return text.toLowerCase().replace(/\.$/, '');
}

export function isWithin(name: string, zone: string): boolean {
  return name.endsWith(zone) && (name.length === zone.length || name[name.length - zone.length - 1] === '.');
}

/** The labels of `name` below `zone`, nearest the zone first: `a.b.zone` gives `['b', 'a']`. */
export function pathBelow(name: string, zone: string): string[] {
  return name === zone
    ? []
    : name
        .slice(0, -zone.length - 1)
        .split('.')
        .reverse();
}

export function parentOf(name: string): string {
  const dot = name.indexOf('.');
  return dot < 0 ? '' : name.slice(dot + 1);
}

/** A label or name with one character for each byte. */
export function unescaped(text: string): string {
  return text.includes('\\') ? text.replace(/\\(\d{3})/g, (_, code) => String.fromCharCode(Number(code))) : text;
}

export function fitsOnWire(name: string): boolean {
  return name.length <= MAX_NAME_LENGTH || unescaped(name).length <= MAX_NAME_LENGTH;
}

/** Reads a name as a zone file writes it, escapes included. Gives nothing if no such name can exist. */
export function parseName(text: string): string | undefined {
  if (text === '.') return '';
  let name = '';
  for (const [token] of text.matchAll(/\\\d{3}|\\\D|./gs)) {
    const byte = token.length === 4 ? Number(token.slice(1)) : token.charCodeAt(token.length - 1);
    if (token === '\\' || byte > (token.length === 4 ? 0xff : 0x7e)) return undefined;
    name += token === '.' ? '.' : BYTE_TEXT[byte];
  }
  name = name.replace(/\.$/, '');
  const fits = (label: string): boolean => label !== '' && unescaped(label).length <= MAX_LABEL_LENGTH;
  return name.split('.').every(fits) && fitsOnWire(name) ? name : undefined;
}
