export type Labels = Readonly<Record<string, string>>;

const KEY = '[A-Za-z0-9][-A-Za-z0-9_./]*';
const VALUE = '[-A-Za-z0-9_.]*';
const EXISTS = new RegExp(`^(!?)\\s*(${KEY})$`);
const EQUALS = new RegExp(`^(${KEY})\\s*(==?|!=)\\s*(${VALUE})$`);
const IN_SET = new RegExp(`^(${KEY})\\s+(in|notin)\\s*\\(([-A-Za-z0-9_.,\\s]+)\\)$`);
/** This matches a comma that is not within the brackets of a set. */
const SEPARATOR = /,(?![^(]*\))/;

type LabelTest = (labels: Labels) => boolean;

function parseRequirement(text: string): LabelTest | undefined {
  const exists = EXISTS.exec(text);
  if (exists) {
    const [, negation, key = ''] = exists;
    return (labels) => (negation ? !Object.hasOwn(labels, key) : Object.hasOwn(labels, key));
  }
  const [, key, operator, list = ''] = EQUALS.exec(text) ?? IN_SET.exec(text) ?? [];
  if (!key) return undefined;
  const values = list.split(',').map((value) => value.trim());
  const hasValue: LabelTest = (labels) => values.includes(labels[key] as string);
  return operator === '!=' || operator === 'notin' ? (labels) => !hasValue(labels) : hasValue;
}

/** Reads a Kubernetes label selector, such as `tier in (web,api),!canary`. Gives nothing if it is malformed. */
export function parseLabelSelector(text: string): LabelTest | undefined {
  if (text.trim() === '') return () => true;
  const requirements = text.split(SEPARATOR).map((part) => parseRequirement(part.trim()));
  if (requirements.includes(undefined)) return undefined;
  return (labels) => requirements.every((holds) => holds?.(labels));
}
