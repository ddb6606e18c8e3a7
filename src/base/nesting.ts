/** Parsers and validators recurse, so depth must have an end. Real documents reach about 20 levels. */
export const MAX_NESTING = 100;

/** Calls `visit` after each bracket of a JSON text that is not in a string, until it returns true. */
export function scanBrackets(text: string, visit: (depth: number, at: number) => boolean): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (inString) {
      if (character === '\\') at++;
      else if (character === '"') inString = false;
    } else if (character === '"') {
      inString = true;
    } else if (character === '{' || character === '[') {
      depth++;
      if (visit(depth, at)) return true;
    } else if (character === '}' || character === ']') {
      depth--;
      if (visit(depth, at)) return true;
    }
  }
  return false;
}

export function nestsTooDeeply(json: string): boolean {
  return scanBrackets(json, (depth) => depth > MAX_NESTING);
}
