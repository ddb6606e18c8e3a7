import { Type } from './codes.ts';
import { FIELDS, type Field, hexText } from './record-fields.ts';
import { MalformedMessage, WireReader } from './wire-reader.ts';

interface Layout {
  fields: Field[];
  /** The data holds no name, so it is passed on as it came, whether or not it fits its fields. */
  opaque?: true;
  /** The fields serve only to find the names, and the data is printed in RFC 3597's generic form. */
  genericText?: true;
}

const { u8, u16, u32, type, time, name, ipv4, ipv6, word, quoted, strings, quotedRest, hex, base64 } = FIELDS;
const SIGNATURE = [type, u8, u8, u32, time, time, u16, name, base64];
const SERVICE_BINDING = [u16, name, FIELDS.serviceParameters];

/** This lists every type whose data may hold a compressed name (RFC 3597, 4), and the other common types. */
const LAYOUTS: Readonly<Record<number, Layout>> = {
  [Type.A]: { fields: [ipv4] },
  [Type.AAAA]: { fields: [ipv6] },
  [Type.CNAME]: { fields: [name] },
  [Type.DNAME]: { fields: [name] },
  [Type.HTTPS]: { fields: SERVICE_BINDING },
  [Type.MX]: { fields: [u16, name] },
  [Type.NAPTR]: { fields: [u16, u16, quoted, quoted, quoted, name] },
  [Type.NS]: { fields: [name] },
  [Type.PTR]: { fields: [name] },
  [Type.RRSIG]: { fields: SIGNATURE },
  [Type.SOA]: { fields: [name, name, u32, u32, u32, u32, u32] },
  [Type.SRV]: { fields: [u16, u16, u16, name] },
  [Type.SVCB]: { fields: SERVICE_BINDING },
  [Type.TXT]: { fields: [strings] },

  [Type.CAA]: { fields: [u8, word, quotedRest], opaque: true },
  [Type.DNSKEY]: { fields: [u16, u8, u8, base64], opaque: true },
  [Type.DS]: { fields: [FIELDS.delegationSigner], opaque: true },
  [Type.HINFO]: { fields: [quoted, quoted], opaque: true },
  [Type.SSHFP]: { fields: [u8, u8, hex], opaque: true },
  [Type.TLSA]: { fields: [FIELDS.certificateAssociation], opaque: true },

  [Type.AFSDB]: { fields: [u16, name], genericText: true },
  [Type.KX]: { fields: [u16, name], genericText: true },
  [Type.MB]: { fields: [name], genericText: true },
  [Type.MD]: { fields: [name], genericText: true },
  [Type.MF]: { fields: [name], genericText: true },
  [Type.MG]: { fields: [name], genericText: true },
  [Type.MINFO]: { fields: [name, name], genericText: true },
  [Type.MR]: { fields: [name], genericText: true },
  [Type.NSEC]: { fields: [name, hex], genericText: true },
  [Type.NXT]: { fields: [name, hex], genericText: true },
  [Type.PX]: { fields: [u16, name, name], genericText: true },
  [Type.RP]: { fields: [name, name], genericText: true },
  [Type.RT]: { fields: [u16, name], genericText: true },
  [Type.SIG]: { fields: SIGNATURE, genericText: true },
};

/** Reads a record's length and data, and gives the data with its pointers expanded, to fit any other message. */
export function readRecordData(reader: WireReader, recordType: number): Uint8Array {
  const length = reader.u16();
  const layout = LAYOUTS[recordType];
  if (!layout || layout.opaque) return Uint8Array.from(reader.take(length));

  const end = reader.offset + length;
  const data: number[] = [];
  const copy = (count: number): void => {
    for (const byte of reader.take(count)) data.push(byte);
  };
  const copyString = (): void => copy(1 + (reader.bytes[reader.offset] ?? 0));
  for (const { extent } of layout.fields) {
    if (extent === 'name') reader.name(data);
    else if (extent === 'string') copyString();
    else if (extent === 'strings') while (reader.offset < end) copyString();
    else if (extent === 'rest') copy(end - reader.offset);
    else copy(extent);
  }
  if (reader.offset !== end) throw new MalformedMessage(`a record of type ${recordType} has the wrong length`);
  return Uint8Array.from(data);
}

/** Gives nothing if the data does not fit the fields. */
function textOfFields(fields: Field[], data: Uint8Array): string | undefined {
  const reader = new WireReader(data);
  try {
    const text = fields.map((field) => field.text(reader)).join(' ');
    return reader.done ? text : undefined;
  } catch (error) {
    if (error instanceof MalformedMessage) return undefined;
    throw error;
  }
}

/** Gives a record's data as a zone file writes it, or in RFC 3597's generic form where its shape is not known. */
export function recordText(record: { type: number; data: Uint8Array }): string {
  const layout = LAYOUTS[record.type];
  const text = layout && !layout.genericText ? textOfFields(layout.fields, record.data) : undefined;
  return (text ?? `\\# ${record.data.length} ${hexText(record.data)}`).trimEnd();
}
