import type { ClientInfo } from '../api/admin.ts';
import type { Setup, SetupInput } from './setup.ts';
import { machineZones } from './zones.ts';

export function plistString(text: string): string {
  const escaped = text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<string>${escaped}</string>`;
}

export function nested(open: string, lines: string[], close: string): string[] {
  return [open, ...lines.map((line) => `  ${line}`), close];
}

/** Writes a property list whose top is a dictionary with these lines. */
export function plist(lines: string[]): string {
  const body = nested('<plist version="1.0"><dict>', lines, '</dict></plist>');
  return ['<?xml version="1.0" encoding="UTF-8"?>', ...body].join('\n');
}

/** Gives the keys that a profile, and each payload within it, must have. */
function payloadKeys(type: string, id: string, { fleetDomain }: ClientInfo): string[] {
  return [
    `<key>PayloadType</key>${plistString(type)}`,
    `<key>PayloadIdentifier</key>${plistString(id)}`,
    `<key>PayloadUUID</key>${plistString(crypto.randomUUID())}`,
    `<key>PayloadDisplayName</key>${plistString(`kubedoh (${fleetDomain})`)}`,
    '<key>PayloadVersion</key><integer>1</integer>',
  ];
}

function dnsSettings(input: SetupInput): string[] {
  const zones = machineZones(input);
  return [
    `<key>DNSProtocol</key>${plistString('HTTPS')}`,
    `<key>ServerURL</key>${plistString(input.url.href)}`,
    ...nested('<key>SupplementalMatchDomains</key><array>', zones.map(plistString), '</array>'),
  ];
}

/** Writes a configuration profile for macOS and iOS. */
export function apple(input: SetupInput): Setup {
  const { info, caFile } = input;
  const id = `kubedoh.${info.fleetDomain}`;
  const payload = [
    ...payloadKeys('com.apple.dnsSettings.managed', `${id}.dns`, info),
    ...nested('<key>DNSSettings</key><dict>', dnsSettings(input), '</dict>'),
  ];
  const profile = [
    ...payloadKeys('Configuration', id, info),
    // macOS installs DNS settings only for the whole system.
    `<key>PayloadScope</key>${plistString('System')}`,
    ...nested('<key>PayloadContent</key><array><dict>', payload, '</dict></array>'),
  ];
  return {
    text: plist(profile),
    warnings: [
      'Save this as kubedoh.mobileconfig, open it, and approve it in Settings. Only the listed domains go to kubedoh.',
      `Apple's systems also ask multicast DNS for names under .local: prefer the names under ${info.fleetDomain}.`,
      ...(caFile ? [`Install ${caFile} as a trusted certificate first.`] : []),
    ],
  };
}
