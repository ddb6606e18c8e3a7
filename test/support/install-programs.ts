import { installFromCondaForge } from '../../scripts/conda.js';

export default function installPrograms() {
  installFromCondaForge('kubernetes', ['kubernetes-server=1.34', 'etcd', 'coredns=1.8.4', 'kubernetes-helm']);
  installFromCondaForge('kubectl', ['kubernetes-client=1.34']);
  installFromCondaForge('seaweedfs', ['seaweedfs=4.18']);
}
