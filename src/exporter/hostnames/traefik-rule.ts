// Reads one of Traefik's rules, such as "(Host(`a.example`) || Host(`b.example`)) && !PathPrefix(`/admin`)".

import { tidyDomain } from '../../dns/name.ts';
import { ANY_HOST } from '../gateway/listeners.ts';
import { isRootPath } from './health.ts';

/** Maps each host that a rule names, or `ANY_HOST`, to whether the rule takes a plain request for that host's root. */
export type RuleHosts = Map<string, boolean>;

/** This bounds both the work and the depth of brackets. It allows for a rule with 500 hosts. */
export const MAX_RULE_TOKENS = 4096;
const MAX_DEPTH = 64;

const TOKEN = /`[^`]*`|"(?:[^"\\]|\\.)*"|&&|\|\||\w+|\S/g;
const HOST_MATCHERS = ['host', 'hostheader', 'hostsni'];
const PATH_MATCHERS = ['path', 'pathprefix', 'pathregexp'];
const PATTERN_MATCHERS = ['hostregexp', 'hostsniregexp'];

class BadRule extends Error {}

function matcherHosts(matcher: string, values: string[]): RuleHosts {
  if (HOST_MATCHERS.includes(matcher)) {
    return new Map(values.map((host) => [host === '*' ? ANY_HOST : tidyDomain(host.trim()), true]));
  }
  const takesRoot =
    PATTERN_MATCHERS.includes(matcher) ||
    (PATH_MATCHERS.includes(matcher) && values.some(isRootPath)) ||
    (matcher === 'method' && values.some((method) => method.toUpperCase() === 'GET'));
  return new Map([[ANY_HOST, takesRoot]]);
}

function either(alternatives: RuleHosts[]): RuleHosts {
  const hosts: RuleHosts = new Map();
  for (const [host, takesRoot] of alternatives.flatMap((each) => [...each])) {
    hosts.set(host, takesRoot || (hosts.get(host) ?? false));
  }
  return hosts;
}

function both(a: RuleHosts, b: RuleHosts): RuleHosts {
  const matches = (side: RuleHosts, host: string): boolean => side.has(host) || side.has(ANY_HOST);
  const takesRoot = (side: RuleHosts, host: string): boolean => Boolean(side.get(host) || side.get(ANY_HOST));
  const shared = [...a.keys(), ...b.keys()].filter((host) => matches(a, host) && matches(b, host));
  return new Map(shared.map((host) => [host, takesRoot(a, host) && takesRoot(b, host)]));
}

/** A negation names no host. It takes the root unless what it negates takes that of every host. */
function negation(negated: RuleHosts): RuleHosts {
  return new Map([[ANY_HOST, !negated.get(ANY_HOST)]]);
}

class RuleReader {
  readonly #tokens: string[];
  #at = 0;

  constructor(tokens: string[]) {
    this.#tokens = tokens;
  }

  whole(): RuleHosts {
    const hosts = this.#alternatives(0);
    if (this.#at < this.#tokens.length) throw new BadRule();
    return hosts;
  }

  #alternatives(depth: number): RuleHosts {
    const alternatives = [this.#conjunction(depth)];
    while (this.#takes('||')) alternatives.push(this.#conjunction(depth));
    return either(alternatives);
  }

  #conjunction(depth: number): RuleHosts {
    let hosts = this.#term(depth);
    while (this.#takes('&&')) hosts = both(hosts, this.#term(depth));
    return hosts;
  }

  #term(depth: number): RuleHosts {
    if (depth > MAX_DEPTH) throw new BadRule();
    if (this.#takes('!')) return negation(this.#term(depth + 1));
    const hosts = this.#takes('(') ? this.#alternatives(depth + 1) : this.#matcherUpToBracket();
    this.#next(/^\)$/);
    return hosts;
  }

  #matcherUpToBracket(): RuleHosts {
    const matcher = this.#next(/^\w/).toLowerCase();
    this.#next(/^\($/);
    const values: string[] = [];
    do values.push(this.#next(/^[`"]./s).slice(1, -1));
    while (this.#takes(',') && this.#tokens[this.#at] !== ')');
    return matcherHosts(matcher, values);
  }

  #takes(token: string): boolean {
    const isNext = this.#tokens[this.#at] === token;
    if (isNext) this.#at++;
    return isNext;
  }

  #next(form: RegExp): string {
    const token = this.#tokens[this.#at++] ?? '';
    if (!form.test(token)) throw new BadRule();
    return token;
  }
}

/** Gives nothing for a rule that is malformed or too long. */
export function readTraefikRule(rule: string): RuleHosts | undefined {
  const tokens = rule.match(TOKEN) ?? [];
  if (tokens.length > MAX_RULE_TOKENS) return undefined;
  try {
    return new RuleReader(tokens).whole();
  } catch (error) {
    if (error instanceof BadRule) return undefined;
    throw error;
  }
}
