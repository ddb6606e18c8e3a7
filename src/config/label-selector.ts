export type Labels = Readonly<Record<string, string>>;

const KEY = '[A-Za-z0-9][-A-Za-z0-9_./]*';
const VALUE = '[-A-Za-z0-9_.]*';
const EXISTS = new RegExp(`^(!?)\\s*(${KEY})$`);
const EQUALS = new RegExp(`^(${KEY})\\s*(==?|!=)\\s*(${VALUE})$`);
const IN_SET = new RegExp(`^(${KEY})\\s+(in|notin)\\s*\\(([-A-Za-z0-9_.,\\s]+)\\)$`);

function requirement(text: string): ((labels: Labels) => boolean) | undefined {
  const exists = EXISTS.exec(text);
  if (exists) return (labels) => Object.hasOwn(labels, exists[2] as string) === (exists[1] === '');
  const [, key, operator, list = ''] = EQUALS.exec(text) ?? IN_SET.exec(text) ?? [];
  if (!key) return undefined;
  const values = list.split(',').map((value) => value.trim());
  const negated = operator === '!=' || operator === 'notin';
  return (labels) => values.includes(labels[key] as string) !== negated;
}

/** Reads a Kubernetes label selector, such as `tier in (web,api),!canary`. Gives nothing if it is malformed. */
export function parseLabelSelector(text: string): ((labels: Labels) => boolean) | undefined {
  if (text.trim() === '') return () => true;
  const requirements = text.split(/,(?![^(]*\))/).map((part) => requirement(part.trim()));
  if (requirements.includes(undefined)) return undefined;
  return (labels) => requirements.every((holds) => holds?.(labels));
}
