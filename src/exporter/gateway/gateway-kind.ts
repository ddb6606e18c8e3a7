import type { ExporterConfig } from '../../config/exporter.ts';
import { readsSource } from '../../config/exporter.ts';
import { GATEWAY_GROUP } from './references.ts';

/** Every kind of the Gateway API has these traits. */
export const GATEWAY_API_KIND = {
  group: GATEWAY_GROUP,
  namespaced: true,
  optional: true,
  mayBeForbidden: true,
  requiredField: 'spec',
  isWanted: (config: ExporterConfig): boolean => readsSource(config, 'gateway'),
};
