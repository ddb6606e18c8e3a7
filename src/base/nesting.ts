/** Kubernetes' managedFields reach about 20 levels. Parsers and validators recurse, so depth must have an end. */
export const MAX_NESTING = 100;

/** Calls `visit` after each bracket of a JSON text that is not in a string, until it returns true. */
export function scanBrackets(text: string, visit: (depth: number, at: number) => boolean): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (inString && character === '\\') at++;
    else if (character === '"') inString = !inString;
    else if (inString) continue;
    else if (character === '{' || character === '[') {
      if (visit(++depth, at)) return true;
    } else if ((character === '}' || character === ']') && visit(--depth, at)) return true;
  }
  return false;
}

export function nestsTooDeeply(json: string): boolean {
  return scanBrackets(json, (depth) => depth > MAX_NESTING);
}
