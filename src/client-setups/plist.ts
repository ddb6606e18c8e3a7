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
